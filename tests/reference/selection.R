# caret's resampled metrics on fixed folds. Run from the repository's root.
suppressPackageStartupMessages(library(caret))
auto <- read.csv("nlreg/datasets/auto.csv.gz")
auto$thrifty <- factor(ifelse(auto$mpg > 23, "yes", "no"))
auto$region <- factor(c("america", "europe", "japan")[auto$origin])

set.seed(1)
training <- createFolds(auto$mpg, k = 5, returnTrain = TRUE)
drawn <- createResample(auto$mpg, times = 4)
control <- function(index = training, ...) trainControl(method = "cv", index = index, ...)
classes <- function(data, lev, model) {
  area <- if (length(lev) == 2) twoClassSummary(data, lev, model)["ROC"]
  c(mnLogLoss(data, lev, model), defaultSummary(data, lev, model), area)
}
for_classes <- control(classProbs = TRUE, summaryFunction = classes)

knn <- train(
  mpg ~ weight + acceleration + year, auto,
  method = "knn", preProcess = c("center", "scale"), tuneGrid = data.frame(k = seq(3, 63, by = 4)),
  trControl = control(selectionFunction = "oneSE", savePredictions = "final")
)
line <- function(control) {
  train(mpg ~ weight + year, auto, method = "lm", trControl = control)$results
}
reference <- list(
  held = unname(lapply(training, function(rows) setdiff(seq_len(nrow(auto)), rows) - 1)),
  drawn = unname(lapply(drawn, function(rows) rows - 1)),
  knn = knn$results,
  knn_one_se = knn$bestTune$k,
  knn_predictions = knn$pred$pred[order(knn$pred$rowIndex)],
  bootstrap = line(control(drawn)),
  loo = line(trainControl(method = "LOOCV")),
  rolling = line(trainControl(
    method = "timeslice", initialWindow = 192, horizon = 50, skip = 49, fixedWindow = TRUE
  )),
  binomial = train(
    thrifty ~ horsepower + year, auto,
    method = "glm", metric = "logLoss", trControl = for_classes
  )$results,
  multinomial = train(
    region ~ mpg + acceleration, auto,
    method = "multinom", metric = "logLoss", tuneGrid = data.frame(decay = 0),
    trControl = for_classes, trace = FALSE, reltol = 1e-14, maxit = 1000
  )$results
)
file <- gzfile("tests/reference/selection.json.gz", "w")
writeLines(jsonlite::toJSON(reference, digits = NA, dataframe = "columns", auto_unbox = TRUE), file)
close(file)
