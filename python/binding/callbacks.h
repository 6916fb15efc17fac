// Calling Python from the engine's threads.
#pragma once

#include "binding.h"

namespace foldwise::python {

// A reference to a Python object that any thread may copy or destroy.
using SharedPyObject = std::shared_ptr<const nb::object>;

inline SharedPyObject share_object(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](const nb::object* owned) {
            const nb::gil_scoped_acquire acquire;
            delete owned;
          }};
}

// Runs `work` with the GIL. Python's Interrupted and FitError are rethrown as the C++ exceptions.
inline void run_with_gil(FunctionRef<void()> work) {
  const nb::gil_scoped_acquire acquire;
  try {
    work();
  } catch (const nb::python_error& error) {
    const nb::module_ engine = nb::module_::import_("foldwise._engine");
    if (error.matches(engine.attr("Interrupted"))) throw Interrupted();
    if (error.matches(engine.attr("FitError"))) throw FitError(nb::str(error.value()).c_str());
    throw;
  }
}

}  // namespace foldwise::python
