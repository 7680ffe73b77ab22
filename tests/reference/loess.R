# Rscript tests/reference/loess.R, from the project's root, writes loess.json.gz.
read <- function(name) read.csv(sprintf("nlreg/datasets/%s.csv.gz", name))
sets <- sapply(c("mcycle", "auto", "wage", "concrete"), read, simplify = FALSE)
sets$wage <- sets$wage[1:1000, ]

# Rows to predict: spread through the data, moved off it, and beyond its range.
points <- function(frame) {
  at <- frame[round(seq(1, nrow(frame), length.out = 12)), , drop = FALSE]
  rbind(at, at * 1.013, sapply(frame, min) * 0.9, sapply(frame, max) * 1.1)
}

fit <- function(data, formula, ...) {
  call <- list(as.formula(formula), sets[[data]], surface = "direct", statistics = "exact", ...)
  if (!is.null(call$weights)) call$weights <- eval(str2lang(call$weights), sets[[data]])
  do.call(loess, call)
}

case <- function(data, formula, ...) {
  model <- fit(data, formula, ...)
  new <- points(sets[[data]][all.vars(as.formula(formula))[-1]])
  band <- predict(model, new, se = TRUE)
  list(
    data = data, rows = model$n, formula = formula, arguments = list(...), new = as.list(new),
    # With se = TRUE, R's robust fit forgets the case weights, and is no longer its fitted value.
    fit = as.vector(predict(model, new)),
    se = as.vector(band$se.fit), df = band$df, sigma = model$s,
    trace = model$trace.hat, enp = model$enp, fitted = as.vector(model$fitted[1:20])
  )
}

cases <- list(
  case("mcycle", "accel ~ times", span = 0.75),
  case("mcycle", "accel ~ times", span = 0.2, degree = 1),
  case("mcycle", "accel ~ times", span = 0.3, degree = 0),
  case("mcycle", "accel ~ times", span = 2.5),
  case("mcycle", "accel ~ times", span = 0.3, family = "symmetric"),
  case("mcycle", "accel ~ times", span = 0.4, weights = "1 + times / 10"),
  case("wage", "wage ~ age", span = 0.2),
  case("wage", "wage ~ age", span = 0.5),
  case("wage", "wage ~ age + year", span = 0.5, degree = 1),
  case("auto", "log(mpg) ~ log(weight) + year", span = 0.5),
  case("auto", "mpg ~ weight * year", span = 0.6, family = "symmetric", weights = "cylinders"),
  case("auto", "mpg ~ weight:year", span = 1.5, degree = 0),
  case("auto", "mpg ~ horsepower + displacement", span = 0.5, normalize = FALSE),
  case("auto", "mpg ~ year + weight", span = 0.4, parametric = "year"),
  case("auto", "mpg ~ weight + year + horsepower", span = 0.5, parametric = c("year", "weight")),
  case("auto", "mpg ~ weight + year + horsepower + acceleration", span = 0.75),
  case("concrete", "compressive_strength ~ cement + water + log(age)", span = 0.3)
)

small <- fit("mcycle", "accel ~ times", span = 0.5)
large <- fit("mcycle", "accel ~ times", span = 0.3)
table <- anova(small, large)
anova <- list(statistic = table[["F-value"]][2], p_value = table[["Pr(>F)"]][2])

file <- gzfile("tests/reference/loess.json.gz", "w")
writeLines(jsonlite::toJSON(list(cases = cases, anova = anova), auto_unbox = TRUE, digits = 12), file)
close(file)
