#include "cli/run.h"
#include "core/parallel.h"

int main(int argument_count, char** arguments) {
  foldwise::shut_down_blas_pool();
  return foldwise::cli::run_program({arguments, arguments + argument_count});
}
