# Writes smooth_arguments.json.gz: R's fits for each argument of s(), te(), ti() and lo(), and of
# loess() and smooth.spline(). Run it from the root: Rscript tests/reference/smooth_arguments.R
set.seed(7)
n <- 240
d <- data.frame(
  x = runif(n), z = rexp(n), w = rnorm(n), id = rep(101:130, 8), day = rep(0:7, each = 30),
  arm = factor(sample(c("a", "b", "c"), n, TRUE)), weight = runif(n, 0.2, 3)
)
d$wave <- with(d, sin(5 * x) + log1p(z) * cos(4 * x)) + rnorm(n, 0, 0.4)
d$line <- 3 * d$x + d$z + rnorm(n, 0, 0.3)
d$growth <- with(d, rnorm(30)[id - 100] + (0.5 + rnorm(30, 0, 0.6)[id - 100]) * day) + rnorm(n)
d$slopes <- with(d, sin(5 * x) + rnorm(30)[id - 100] * x) + rnorm(n, 0, 0.4)
d[vapply(d, is.double, TRUE)] <- round(d[vapply(d, is.double, TRUE)], 5)
plain <- function(x) signif(unname(as.vector(x)), 8)

chosen <- c(
  'wave ~ s(x, k=8, bs="tp", m=2)', 'wave ~ s(z, k=8, bs="cr")', 'wave ~ s(z, k=8, bs="ps", m=c(2, 2))',
  'wave ~ s(x, k=8, bs="cc")', 'wave ~ s(z, k=6, fx=TRUE, m=NA)', 'wave ~ s(x, k=6, by=z)',
  'wave ~ arm + s(x, k=6, by=arm)', 'wave ~ s(x, z, k=20, m=2)', 'wave ~ s(x, z, w, k=30, m=3)',
  'line ~ z + s(x, k=10, bs="ts")', 'line ~ x + s(z, k=10, bs="ts")', 'line ~ x + s(z, k=25, bs="ts")',
  'line ~ x + z + s(w, k=10, bs="ts")', 'wave ~ s(x, k=10, bs="ts")', 'line ~ s(x, k=6, bs="ts", by=z)',
  'line ~ z + s(x, k=10, bs="cs")', 'line ~ x + s(z, k=10, bs="cs")', 'wave ~ s(x, k=10, bs="cs")',
  'wave ~ te(x, z, k=5)', 'wave ~ te(x, z, k=5, bs="ps")', 'wave ~ te(x, z, k=c(7, 6), bs="ps")',
  'wave ~ te(x, z, k=5, bs="tp")', 'wave ~ te(x, z, k=5, bs=c("cc", "ps"))',
  'wave ~ te(x, z, k=5, bs="ts")', 'wave ~ te(x, z, k=5, bs="cs")', 'line ~ te(x, z, k=5, bs=c("ts", "cr"))',
  'wave ~ te(x, z, k=4, fx=TRUE)', 'wave ~ te(x, z, k=4, by=w)',
  'wave ~ ti(x, k=6) + ti(z, k=5) + ti(x, z, k=5)',
  'wave ~ ti(x, k=6) + ti(z, k=5) + ti(x, z, k=5, bs="ps")',
  'wave ~ ti(x, k=6) + ti(z, k=5) + ti(x, z, k=5, bs="tp")',
  'wave ~ ti(x, k=6) + ti(z, k=5) + ti(x, z, k=5, bs="ts")',
  'growth ~ day + s(factor(id), bs="re") + s(factor(id), day, bs="re")',
  'slopes ~ s(x, k=8) + s(factor(id), x, bs="re")', 'line ~ x + s(z, bs="re")',
  'line ~ s(x, z, bs="re")', 'growth ~ s(arm, day, bs="re")', 'slopes ~ s(factor(id), bs="re", by=x)'
)
d$group <- factor(d$id)
chosen <- sapply(chosen, simplify = FALSE, function(formula) {
  written <- as.formula(gsub("factor(id)", "group", formula, fixed = TRUE))
  m <- mgcv::gam(written, data = d, method = "REML")
  list(fitted = plain(fitted(m)), edf = sum(m$edf), sigma = sqrt(m$sig2), se = plain(summary(m)$se[2]))
})
d$group <- NULL

suppressMessages(library(gam))
given <- c(
  "wave ~ s(x, 4)", "wave ~ s(z, df=2.5) + s(x, df=1)", "wave ~ lo(x)", "wave ~ lo(x, span=0.3)",
  "wave ~ lo(x, span=2)", "wave ~ lo(x, z, span=0.4, normalize=FALSE)"
)
given <- sapply(given, simplify = FALSE, function(formula) {
  written <- as.formula(sub(", normalize=FALSE", "", formula)) # R's lo() never normalises
  m <- gam::gam(written, data = d, weights = weight)
  list(fitted = plain(fitted(m)), edf = n - m$df.residual)
})

local <- lapply(list(
  list(formula = "wave ~ x + z + w", span = 3), list(formula = "wave ~ x", span = 3, degree = 1),
  list(formula = "wave ~ x + z", span = 2, parametric = "z"),
  list(formula = "wave ~ x + z", span = 0.4, parametric = "x", degree = 1),
  list(formula = "wave ~ x + z", normalize = FALSE), list(formula = "wave ~ x + z", degree = 0),
  list(formula = "wave ~ x + z", family = "symmetric")
), function(arguments) {
  call <- modifyList(arguments, list(
    formula = as.formula(arguments$formula), data = d, weights = d$weight, surface = "direct"
  ))
  list(arguments = arguments, fitted = plain(fitted(do.call(loess, call))))
})

splines <- lapply(list(
  list(ours = list(df = 6), r = list(df = 6)), list(ours = list(lam = 0.01), r = list(lambda = 0.01)),
  list(ours = list(criterion = "GCV"), r = list()), list(ours = list(criterion = "LOOCV"), r = list(cv = TRUE))
), function(case) {
  m <- do.call(smooth.spline, c(list(d$x, d$wave, d$weight), case$r))
  list(arguments = case$ours, fitted = plain(predict(m, d$x)$y), edf = m$df, lam = m$lambda)
})

# A long tail with a value in its widest gap, and few rows with close values.
mammals <- MASS::mammals[MASS::mammals$body != 2547, ]
gap <- list(data = as.list(mammals), at = 2547, fit = plain(predict(loess(brain ~ body, mammals), 2547)))
few <- lapply(list(MASS::UScrime[c("Po1", "y")], stackloss[c("Air.Flow", "stack.loss")]), function(frame) {
  m <- suppressWarnings(smooth.spline(frame[[1]], frame[[2]], cv = TRUE))
  list(data = list(x = frame[[1]], y = frame[[2]]), edf = m$df)
})

out <- gzfile("tests/reference/smooth_arguments.json.gz", "w")
results <- list(data = d, chosen = chosen, given = given, local = local, splines = splines, gap = gap, few = few)
writeLines(jsonlite::toJSON(results, digits = NA, auto_unbox = TRUE, dataframe = "columns"), out)
close(out)
