# Values for tests/models/additive/test_qgam_against_r.py, from qgam 2.0.0 and mgcv 1.9-4.
# Run in this folder: Rscript qgam.R
# mcycle is Silverman's (1985), from MASS; Wage and Auto are from James et al. (2013).
suppressMessages({
  library(qgam)
  library(jsonlite)
})
set.seed(1)
bundled <- function(name) read.csv(sprintf("../../nlreg/datasets/%s.csv.gz", name))

simulated <- function(n, noise) {
  d <- data.frame(x = runif(n), z = runif(n), u = runif(n))
  d$y <- 2 * sin(2 * pi * d$x) + exp(1.5 * d$z) + noise(d)
  round(d, 4)
}
sets <- list(
  normal = simulated(500, function(d) rnorm(nrow(d))),
  skewed = simulated(1000, function(d) rgamma(nrow(d), 3) / 2),
  unequal = simulated(1000, function(d) rnorm(nrow(d), sd = 0.3 + 1.5 * d$x)),
  heavy = simulated(300, function(d) rt(nrow(d), 3))
)
frames <- c(sets, sapply(c("mcycle", "auto", "wage"), bundled, simplify = FALSE))

case <- function(data, formulas, qu, ...) {
  form <- lapply(formulas, as.formula)
  capture.output(fit <- qgam(if (length(form) > 1) form else form[[1]], frames[[data]], qu, ...))
  rows <- unique(round(seq(1, nrow(frames[[data]]), length.out = 150)))
  at <- predict(fit, frames[[data]][rows, ], se.fit = TRUE)
  list(
    data = data, formula = I(formulas), qu = qu, arguments = list(...), rows = rows - 1,
    fit = as.vector(at$fit), se = as.vector(at$se.fit), edf = sum(fit$edf),
    lsig = fit$family$getTheta(), bandwidth = mean(fit$family$getCo())
  )
}

three <- "y ~ s(x, k=10) + s(z, k=10) + s(u, k=10)"
cases <- list(
  case("normal", three, 0.5),
  case("normal", three, 0.9),
  case("normal", three, 0.9, err = 0.05),
  case("normal", three, 0.8, err = 0.1, lsig = -1),
  case("normal", "y ~ x + z", 0.75),
  case("skewed", three, 0.1),
  case("skewed", three, 0.5),
  case("skewed", three, 0.95),
  case("unequal", three, 0.9),
  case("unequal", c(three, "~ s(x, k=10)"), 0.9),
  case("heavy", three, 0.25),
  case("heavy", three, 0.9),
  case("mcycle", "accel ~ s(times, k=20)", 0.5),
  case("mcycle", "accel ~ s(times, k=20)", 0.8),
  case("mcycle", c("accel ~ s(times, k=20)", "~ s(times, k=10)"), 0.8),
  case("auto", "mpg ~ s(weight, k=10) + s(year, k=10)", 0.1),
  case("auto", "mpg ~ s(weight, k=10) + s(year, k=10)", 0.9),
  case("wage", "wage ~ s(age, k=10) + year + education", 0.5),
  case("wage", "wage ~ s(age, k=10) + year + education", 0.9)
)
file <- gzfile("qgam.json.gz", "w")
writeLines(toJSON(list(sets = sets, cases = cases), "columns", auto_unbox = TRUE, digits = I(7)), file)
close(file)
