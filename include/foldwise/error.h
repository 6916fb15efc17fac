#pragma once

#include <stdexcept>

namespace foldwise {

// Invalid input data or options. The message names the location, the cause and the fix.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One candidate cannot be fitted on one set of rows. It is listed with this cause, and the run goes on.
class FitError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The user asked the run to stop.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

}  // namespace foldwise
