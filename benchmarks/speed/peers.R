# Prints the seconds that glmnet's or rpart's own cross-validation takes.
#   Rscript peers.R glmnet|rpart VALUES ROWS COLUMNS [PENALTY...]
# VALUES holds doubles, row after row: the target, the fold from 1, then the features.
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
rows <- as.integer(arguments[3])
width <- as.integer(arguments[4]) + 2
values <- matrix(readBin(arguments[2], "double", rows * width), rows, width, byrow = TRUE)
y <- values[, 1]
folds <- as.integer(values[, 2])
x <- values[, -(1:2)]

suppressPackageStartupMessages(library(peer, character.only = TRUE))
if (peer == "glmnet") {
  penalties <- sort(as.numeric(arguments[-(1:4)]), decreasing = TRUE)
  timing <- system.time(cv.glmnet(x, y, lambda = penalties, foldid = folds))
} else {
  # This cp grows a few hundred leaves. Competing and surrogate splits would only cost time.
  frame <- data.frame(y = factor(y), x)
  control <- rpart.control(cp = 1e-4, xval = folds, maxcompete = 0, maxsurrogate = 0)
  timing <- system.time(rpart(y ~ ., frame, control = control))
}
cat(timing[["elapsed"]])
