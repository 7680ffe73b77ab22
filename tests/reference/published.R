# Examples from the help pages of stats and marginaleffects. Writes published.json.gz.
library(marginaleffects)
cars <- mtcars[c("mpg", "hp", "wt", "cyl", "carb")]
fitted_by <- function(formula, family) {
  fit <- glm(as.formula(formula), eval(parse(text = family)), cars, control = list(epsilon = 1e-12))
  list(formula = formula, family = family, coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))
}
links <- list(
  fitted_by("mpg ~ hp + wt", "quasi(link = power(1/3), variance = mu)"),
  fitted_by("mpg ~ hp + wt", "Gamma(power(0.25))"),
  fitted_by("carb ~ hp", "poisson(link = power(lambda = 0.75))"),
  fitted_by("carb ~ hp", "poisson(link = power(0))")
)
fit <- lm(mpg ~ poly(hp, 2) + factor(cyl), cars)
compared <- function(variable, word) {
  found <- avg_comparisons(fit, variables = setNames(list(word), variable))
  list(variable = variable, word = word, estimate = I(found$estimate), se = I(found$std.error))
}
words <- c(
  lapply(c("sd", "2sd", "iqr", "minmax"), compared, variable = "hp"),
  lapply(c("reference", "sequential", "pairwise"), compared, variable = "cyl")
)
file <- gzfile("tests/reference/published.json.gz", "w")
writeLines(jsonlite::toJSON(list(cars = as.list(cars), links = links, words = words), digits = NA, auto_unbox = TRUE), file)
close(file)
