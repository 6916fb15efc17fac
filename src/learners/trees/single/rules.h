#pragma once

#include "learners/model.h"
#include "learners/trees/tree.h"

namespace foldwise::trees {

// A tree as indented rules in the table's own names and units. Each leaf has its prediction and row count:
//   age <= 54.5
//     chest is typical or nonanginal: No (91%, 120 rows)
//     chest is not typical or nonanginal: Yes (64%, 22 rows)
//   age > 54.5 or missing: Yes (78%, 161 rows)
[[nodiscard]] ModelDescription describe_tree(const Tree& tree, const Schema& schema);

}  // namespace foldwise::trees
