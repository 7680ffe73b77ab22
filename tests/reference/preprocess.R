# caret's preprocessing, for tests/formula/test_preprocess.py. Run from this folder.
suppressMessages(library(caret))
library(jsonlite)

set.seed(2)
n <- 100
common <- rnorm(n)
x <- data.frame(
  a = common + rnorm(n, sd = 0.2), b = 50 * common + rnorm(n, sd = 15), c = rexp(n), d = -exp(rnorm(n)),
  e = rnorm(n)^3, f = common + rnorm(n), even = rep(0:1, c(95, 5)), rare = rep(0:1, c(96, 4)),
  ten = c(rep(0, 91), 1:9), eleven = c(rep(0, 90), 1:10), constant = 3)
x <- round(x, 4)
numeric <- x[1:6]
y <- round(numeric$f + (numeric$c - 1)^2 / 3 + rnorm(n), 4)
g <- sample(c("p", "q", "r"), n, TRUE)
p_value <- function(fit) anova(update(fit, . ~ 1), fit)[2, "Pr(>F)"]

write_json(list(
  x = as.list(x), y = y, g = g,
  nzv = names(x)[nearZeroVar(x)],
  corr = I(findCorrelation(cor(numeric), 0.9, names = TRUE)),
  pca = unname(as.matrix(predict(preProcess(numeric, "pca"), numeric))),
  yeo_johnson = as.list(preProcess(numeric, "YeoJohnson")$yj),
  screen = c(lapply(numeric, function(v) p_value(lm(y ~ poly(rank(v), 3)))), g = p_value(lm(y ~ g))),
  screen_classes = lapply(numeric, function(v) {
    summary(manova(cbind(g == "q", g == "r") + 0 ~ poly(rank(v), 3)))$stats[1, "Pr(>F)"]
  })), "preprocess.json", digits = I(10), auto_unbox = TRUE)
