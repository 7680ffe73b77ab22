# Writes knn.json.gz: caret's knnreg. Run from the project's root.
suppressMessages({library(caret); library(jsonlite)})
read <- function(name) read.csv(sprintf("nlreg/datasets/%s.csv.gz", name))

# Every tenth row is held out and predicted.
case <- function(name, response, predictors, k, standardize = TRUE) {
  data <- read(name)
  held <- seq(1, nrow(data), by = 10)
  x <- as.matrix(data[predictors])
  if (standardize) x <- scale(x, colMeans(x[-held, , drop = FALSE]), apply(x[-held, , drop = FALSE], 2, sd))
  answer <- function(rows) predict(knnreg(x[rows, , drop = FALSE], data[rows, response], k = k), x[held, , drop = FALSE])
  kept <- seq_len(nrow(data))[-held]
  predicted <- answer(kept)
  # knnreg sometimes loses a tied row, and its answer then depends on the order of the rows.
  predicted[abs(predicted - answer(rev(kept))) > 1e-9] <- NA
  list(
    data = name, formula = paste(response, "~", paste(predictors, collapse = " + ")),
    arguments = list(k = k, standardize = standardize),
    predicted = predicted
  )
}

mix <- setdiff(names(read("concrete")), "compressive_strength")
cases <- list(
  case("mcycle", "accel", "times", 1),
  case("mcycle", "accel", "times", 7),
  case("auto", "mpg", c("cylinders", "year"), 5, standardize = FALSE),
  case("auto", "mpg", c("weight", "horsepower", "year"), 10),
  case("wage", "wage", c("age", "year"), 25),
  case("concrete", "compressive_strength", mix, 3),
  case("concrete", "compressive_strength", mix, 60)
)
file <- gzfile("tests/reference/knn.json.gz", "w")
writeLines(toJSON(cases, digits = 12, auto_unbox = TRUE, na = "null"), file)
close(file)
