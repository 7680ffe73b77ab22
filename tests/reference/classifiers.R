# Values for the tests of svm(), and of nnet() and knn() with classes and counts.
# Run from the root: Rscript tests/reference/classifiers.R
suppressMessages({library(e1071); library(nnet); library(caret); library(jsonlite)})
auto <- ISLR::Auto
x <- scale(auto[c("mpg", "weight", "year", "acceleration")])
responses <- list(two = factor(ifelse(auto$origin == 1, "yes", "no")), three = factor(auto$origin))
new <- 0.9 * x[seq(1, 392, by = 14), ] + 0.05

machine <- function(y, ...) {
  fit <- svm(x, y, scale = FALSE, tolerance = 1e-8, ...)
  values <- attr(predict(fit, new, decision.values = TRUE), "decision.values")
  list(values = as.data.frame(values), support = sort(fit$index) - 1)
}
# The least penalised loss of twenty starts.
network <- function(y, skip = FALSE) {
  set.seed(1)
  fits <- lapply(1:20, function(start)
    nnet(y ~ x, size = 3, decay = 0.1, maxit = 3000, reltol = 1e-12, trace = FALSE, skip = skip))
  best <- fits[[which.min(sapply(fits, `[[`, "value"))]]
  list(value = best$value, weights = length(best$wts))
}
values <- lapply(responses, function(y) list(
  rbf = machine(y, cost = 4, gamma = 0.3),
  linear = machine(y, kernel = "linear", cost = 0.5),
  poly = machine(y, kernel = "polynomial", degree = 3, gamma = 0.25, coef0 = 1),
  weighted = machine(y, gamma = 0.3, class.weights = setNames(3, levels(y)[2])),
  nnet = network(y),
  skip = network(y, skip = TRUE),
  knn = predict(knn3(x, y, k = 7), new)
))
out <- gzfile("tests/reference/classifiers.json.gz", "w")
writeLines(toJSON(values, digits = 10, auto_unbox = TRUE, dataframe = "columns"), out)
close(out)
