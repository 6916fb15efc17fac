// The public interface: tables, options and results.
//
//   const Table table = read_table("heart.csv");
//   const Result result = compare(table, {.target = "disease", .models = {"logistic", "knn"}});
//   std::cout << to_text(result);
//
// If the options name categories, groups or folds, read the table with make_read_options(options).
// Bad input throws InputError, whose message names the location, the cause and the fix.
#pragma once

#include "foldwise/error.h"
#include "foldwise/model.h"
#include "foldwise/options.h"
#include "foldwise/result.h"
#include "foldwise/table.h"
#include "foldwise/version.h"
