# Writes svr.json.gz: kernlab's fits. Run from the project's root.
suppressMessages({library(kernlab); library(jsonlite)})
read <- function(name) read.csv(sprintf("nlreg/datasets/%s.csv.gz", name))

# Every tenth row is held out and predicted.
case <- function(name, formula, kernel, kpar = list(), C = 1, epsilon = 0.1, standardize = TRUE) {
  data <- read(name)
  held <- seq(1, nrow(data), by = 10)
  fit <- ksvm(as.formula(formula), data[-held, ], type = "eps-svr", kernel = kernel, kpar = kpar,
              C = C, epsilon = epsilon, scaled = standardize, tol = 1e-7)
  list(
    data = name, formula = formula,
    arguments = c(list(kernel = kernel, C = C, epsilon = epsilon, standardize = standardize), kpar),
    predicted = as.vector(predict(fit, data[held, ])), support = nSV(fit)
  )
}

cars <- "mpg ~ weight + horsepower + year + acceleration"
strength <- "compressive_strength ~ ."
cases <- list(
  case("mcycle", "accel ~ times", "rbfdot", list(sigma = 3), C = 4),
  case("mcycle", "accel ~ times", "rbfdot", list(sigma = 0.02), C = 50, epsilon = 5, standardize = FALSE),
  case("auto", cars, "rbfdot", list(sigma = 0.3)),
  case("auto", cars, "vanilladot", epsilon = 0.3),
  case("auto", cars, "polydot", list(degree = 2, scale = 0.5, offset = 1)),
  case("auto", cars, "polydot", list(degree = 4, scale = 0.1, offset = 2), C = 0.5),
  case("auto", cars, "tanhdot", list(scale = 0.01, offset = 0)),
  case("concrete", strength, "rbfdot", list(sigma = 0.15), C = 32),
  case("concrete", strength, "vanilladot", C = 0.1),
  case("concrete", strength, "polydot", list(degree = 3, scale = 0.1, offset = 1), epsilon = 0.01),
  case("wage", "wage ~ age + year", "rbfdot", list(sigma = 1))
)

# sigest draws pairs at random, so its mean over many draws is the reference.
set.seed(1)
draws <- replicate(200, sigest(as.formula(strength), read("concrete"), frac = 1)[-2])
file <- gzfile("tests/reference/svr.json.gz", "w")
writeLines(toJSON(list(cases = cases, sigma = mean(draws)), digits = 9, auto_unbox = TRUE), file)
close(file)
