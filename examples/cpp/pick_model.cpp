// pick_model FILE TARGET: compares two models on a table, and prints the selected model and its estimate.
#include <foldwise/foldwise.h>

#include <iostream>

int main(int argument_count, char** arguments) {
  if (argument_count != 3) {
    std::cerr << "usage: pick_model FILE TARGET\n";
    return 2;
  }
  try {
    const foldwise::Table table = foldwise::read_table(arguments[1]);
    const foldwise::Result result =
        foldwise::compare(table, {.target = arguments[2], .models = {"tree", "knn:n_neighbors=1..50"}});
    std::cout << foldwise::to_text(result) << '\n'
              << "winner: " << result.winner->model << '\n'
              << result.metric << ": " << result.winner->estimate << '\n';
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
