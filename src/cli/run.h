#pragma once

#include <span>

namespace foldwise::cli {

// The program's entry point. `arguments[0]` is the program name. Returns the exit status.
[[nodiscard]] int run_program(std::span<const char* const> arguments) noexcept;

inline constexpr int exit_success = 0;
inline constexpr int exit_failure = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_serious_finding = 3;
inline constexpr int exit_interrupted = 130;
// What a shell reports for a program that SIGPIPE ended.
inline constexpr int exit_broken_pipe = 141;

}  // namespace foldwise::cli
