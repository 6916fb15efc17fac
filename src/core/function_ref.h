#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace foldwise {

template <class Signature>
class FunctionRef;

// A callable borrowed for the length of one call. It keeps templates, and their headers, out of interfaces.
template <class Return, class... Arguments>
class FunctionRef<Return(Arguments...)> {
 public:
  template <class Callable>
    requires(std::is_invocable_r_v<Return, const Callable&, Arguments...>)
  FunctionRef(const Callable& callable)
      : callable_(std::addressof(callable)), call_([](const void* stored, Arguments... arguments) -> Return {
          return (*static_cast<const Callable*>(stored))(std::forward<Arguments>(arguments)...);
        }) {}

  Return operator()(Arguments... arguments) const {
    return call_(callable_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* callable_;
  Return (*call_)(const void*, Arguments...);
};

}  // namespace foldwise
