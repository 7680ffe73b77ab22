# Writes nnet.json: fits of R's nnet. Run from the project's root.
suppressMessages({library(nnet); library(jsonlite)})
read <- function(name) read.csv(sprintf("nlreg/datasets/%s.csv.gz", name))

# The median penalised loss over 21 seeds.
case <- function(name, formula, size, decay, standardize, skip = FALSE) {
  data <- model.frame(as.formula(formula), read(name))
  if (standardize) data <- as.data.frame(scale(data))
  values <- sapply(1:21, function(seed) {
    set.seed(seed)
    nnet(as.formula(formula), data, size = size, decay = decay, skip = skip, linout = TRUE,
         maxit = 1000, trace = FALSE)$value
  })
  list(data = name, formula = formula, median = median(values),
       arguments = list(size = size, decay = decay, standardize = standardize, skip = skip))
}

cars <- "mpg ~ weight + horsepower + year"
cases <- list(
  case("mcycle", "accel ~ times", 5, 0.01, TRUE),
  case("mcycle", "accel ~ times", 4, 0.1, FALSE),
  case("auto", cars, 3, 0.1, TRUE),
  case("auto", cars, 4, 0.01, TRUE, skip = TRUE),
  case("auto", cars, 3, 0.1, FALSE),
  case("concrete", "compressive_strength ~ .", 5, 0.01, TRUE),
  case("concrete", "compressive_strength ~ .", 5, 0.1, FALSE)
)

# With one unit there is one minimum, up to the unit's sign, so the fits themselves compare.
auto <- as.data.frame(scale(model.frame(as.formula(cars), read("auto"))))
auto$w <- rep(c(1, 4), length.out = nrow(auto))
fits <- lapply(1:10, function(seed) {
  set.seed(seed)
  nnet(as.formula(cars), auto, weights = w, size = 1, decay = 0.5, linout = TRUE, maxit = 5000,
       reltol = 1e-14, trace = FALSE)
})
best <- fits[[which.min(sapply(fits, function(fit) fit$value))]]
single <- list(value = best$value, weights = best$wts, fitted = head(as.vector(fitted(best)), 20))
writeLines(toJSON(list(cases = cases, single = single), digits = 9, auto_unbox = TRUE),
           "tests/reference/nnet.json")
