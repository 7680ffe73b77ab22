# caret's time for the solubility study, for solubility.py --caret.
#
#     Rscript benchmarks/studies/solubility.R DATA_FOLDER [all]
#
# The networks take hours, so they are sampled: their search is 150 fits at each size (3 decays,
# 5 networks, 10 folds), and one fit at each size is timed. They are about 98% of the study. With
# "all", the other four searches are run in full too, in several minutes. Times are CPU seconds.
arguments <- commandArgs(trailingOnly = TRUE)
train_set <- read.csv(file.path(arguments[1], "solubility_train.csv.gz"))
fold <- read.csv(file.path(arguments[1], "solubility_folds.csv"))$fold
x <- train_set[names(train_set) != "solubility"]
y <- train_set$solubility

cpu_seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])

set.seed(100)
sampled <- sapply(seq(1, 13, by = 2), function(size) {
  seconds <- cpu_seconds(nnet::nnet(
    scale(x[fold != 1, ]), y[fold != 1],
    size = size, decay = 0.01, linout = TRUE, maxit = 1000, MaxNWts = 3000, trace = FALSE
  ))
  cat(sprintf("One network of size %d: %.1f s\n", size, seconds))
  seconds
})
total <- 150 * sum(sampled)
cat(sprintf("Networks, estimated: %.0f s\n", total))

if (identical(arguments[2], "all")) {
  suppressPackageStartupMessages(library(caret))
  control <- trainControl(method = "cv", index = lapply(1:10, function(k) which(fold != k)))
  search <- function(name, x, ...) {
    seconds <- cpu_seconds(fit <- train(x, y, trControl = control, ...))
    cat(sprintf("%s: %.0f s, best RMSE %.3f\n", name, seconds, min(fit$results$RMSE)))
    seconds
  }
  scaled <- c("center", "scale")
  total <- total +
    search("MARS", x, method = "earth", tuneGrid = expand.grid(degree = 1, nprune = 2:38)) +
    search("SVR, radial", x,
      method = "svmRadial", preProcess = scaled,
      tuneGrid = expand.grid(sigma = 0.002763, C = 2^(-2:11))
    ) +
    search("SVR, polynomial", x,
      method = "svmPoly", preProcess = scaled,
      tuneGrid = expand.grid(degree = 1:2, scale = c(0.01, 0.005, 0.001), C = 2^(-2:5))
    ) +
    search("kNN", x[-nearZeroVar(x)],
      method = "knn", preProcess = scaled, tuneGrid = data.frame(k = 1:20)
    )
}
cat(sprintf("CPU seconds: %.0f\n", total))
