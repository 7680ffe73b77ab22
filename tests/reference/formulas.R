# R's model matrices, for tests/formula/test_against_r.py. Run from this folder.
#
# Each matrix is kept as its names, its rows, and two fixed combinations of the rows of each column,
# which keeps the file small and still depends on every cell.
library(splines)
library(jsonlite)

data <- read.csv("formula_data.csv", check.names = FALSE)
data$o <- factor(data$o, c("lo", "mid", "hi"), ordered = TRUE)
data$unused <- factor(data$unused, c("p", "q", "r"))
data$gap <- factor(data$g, c("a", "none", "b", "c"))
data$b <- data$b == "True"
data$b2 <- data$b2 == "True"
data$day <- as.Date("2020-01-01") + data$k * 10
data$mixed <- factor(data$mixed, unique(data$mixed)[order(tolower(unique(data$mixed)))])
data$big <- as.numeric(data$big)  # R's integers overflow to NA; nlreg computes in float64

digest <- function(x) {
  x <- as.matrix(x)
  rows <- seq_len(nrow(x))
  list(sums = I(c(crossprod(x, cbind(sin(rows), cos(3 * rows))))),
       sizes = I(signif(colSums(abs(x)), 2)))
}

describe <- function(text) {
  tryCatch(suppressWarnings({
    formula <- as.formula(text)
    named <- all.vars(formula)
    columns <- if ("." %in% named) intersect(names(data), c("y", "x", "z", "g", named)) else names(data)
    frame <- model.frame(formula, data[columns], drop.unused.levels = TRUE)
    x <- model.matrix(attr(frame, "terms"), frame)
    offset <- model.offset(frame)
    c(list(formula = text, columns = if ("." %in% named) columns, names = I(colnames(x)),
           dropped = I(setdiff(seq_len(nrow(data)), as.integer(rownames(x))) - 1),
           y = digest(model.response(frame) + 0), offset = if (!is.null(offset)) digest(offset)),
      digest(x))
  }), error = function(e) list(formula = text, refused = TRUE))
}

set.seed(1)
atoms <- c("x", "z", "k", "g", "h", "o", "b", "g", "h", "gna", "xna", "mixed", "unused", "`my var`",
           "log(x)", "I(z^2)", "poly(x, 2)", "ns(z, 2)", "bs(n, df=4)", "cut(x, 3)", "factor(k > 3)",
           "scale(wage)", "I(z > 0)", "Sepal.Length")
algebra <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(atoms, 1))
  side <- function() { s <- algebra(depth - 1); if (runif(1) < 0.5) paste0("(", s, ")") else s }
  sign <- sample(c("+", "-", "*", ":", "/", "%in%", "^"), 1, prob = c(8, 2, 3, 3, 1.5, 1, 1.5))
  if (sign == "^") paste0("((", algebra(depth - 1), ")^", sample(2:3, 1), ")") else paste(side(), sign, side())
}
number <- function(depth) {
  if (depth == 0) return(sample(c("x", "z", "k", "n", "xna", "b", "2", "0.5", "1e-3", "mean(x)", "sd(z)"), 1))
  a <- number(depth - 1); b <- number(sample(depth, 1) - 1)
  switch(sample(10, 1), paste(a, "+", b), paste(a, "-", b), paste0(a, "*", b), paste0("(", a, ")/n"),
         paste0("-(", a, ")^2"), paste0("pmin(x, ", a, ")"), paste0("sqrt(abs(", a, "))"),
         paste0("(", condition(depth - 1), ")"), paste0("k %% 3 - n %/% 4 * ", a),
         paste0("ifelse(", condition(depth - 1), ", ", a, ", z)"))
}
condition <- function(depth) {
  if (depth == 0) return(sample(c("b", "xna > 40", "gna == 'a'", "o >= 'mid'", "k %in% 2:4", "is.na(xna)"), 1))
  switch(sample(4, 1), paste(condition(depth - 1), "&", condition(depth - 1)),
         paste(condition(depth - 1), "|", condition(depth - 1)), paste0("!", condition(depth - 1)),
         paste("z <", number(depth - 1)))
}
ending <- function() sample(c("", " - 1", " + 0", " + offset(log(n))"), 1, prob = c(6, 2, 1, 1))
random <- c(replicate(400, paste0("y ~ ", algebra(sample(2:3, 1)), ending())),
            replicate(100, paste0("y ~ I(z + ", number(3), ") + I(b2 & ", condition(2), ")")))
random <- Filter(function(case) length(case$names) %in% 1:60, lapply(unique(random), describe))

further <- c(
  "y ~ cbind(x, z)", "y ~ cbind(a = x, b = z^2):g", "y ~ cbind(x^2, x^3)", "y ~ poly(x, 1) + ns(z, 1)",
  "y ~ poly(x, z, k, degree=2)", "y ~ poly(x, z, degree=3, raw=TRUE)", "y ~ poly(x, 12)",
  "y ~ bs(x, deg=1, df=3)", "y ~ bs(x, knots=quantile(x, c(.2, .7)))", "y ~ bs(x, knots=median(x))",
  "y ~ bs(x, knots=seq(30, 60, by=15))", "y ~ ns(x, df=5, intercept=TRUE) - 1", "y ~ bs(x, knots=42.5)",
  "y ~ ns(x, df=3, Boundary.knots=c(30, 60))", "y ~ bs(x, df=5, Boundary=c(30, 60))",
  "y ~ cut(x, quantile(x), include.lowest=TRUE)", "y ~ cut(x, c(-Inf, 40, Inf), right=FALSE)",
  "y ~ cut(k, c(2, 4, 6))", "y ~ cut(k, c(2, 4, 6), right=FALSE, include.lowest=TRUE)",
  "y ~ cut(big, 3)", "y ~ cut(x, 3, labels=c('l', 'm', 'h'), ordered_result=TRUE)",
  "y ~ cut(x, 3, labels=FALSE)", "y ~ cut(z, 5, dig.lab=1)", "y ~ cut(k, 4)", "y ~ ordered(k)",
  "y ~ factor(h, labels=c('one', 'two'))", "y ~ factor(g, levels=c('b', 'a'))", "y ~ factor(b)",
  "y ~ relevel(factor(k), 3)", "y ~ factor(o, ordered=FALSE)", "y ~ factor(o)", "y ~ interaction(g, h)",
  "y ~ C(factor(g), sum)", "y ~ C(factor(k), contr.helmert)",
  "y ~ as.numeric(unused)", "y ~ as.numeric(as.character(k))", "y ~ as.integer(z * 3)",
  "y ~ ifelse(z > 0, 'up', 'down')", "y ~ scale(x, scale=FALSE) + scale(z, center=FALSE)",
  "y ~ I(scale(x)^2)", "y ~ scale(x, 40, 10)", "y ~ I((x - min(x))/(max(x) - min(x)))",
  "y ~ I(x/IQR(x) + mad(z) - var(k) + sum(n))", "y ~ I(xna - mean(xna, na.rm=TRUE))",
  "y ~ round(x) + round(k/20 + 0.05, 1) + floor(z) + ceiling(x) + sign(z)", "y ~ I(z %% -2) + I(z %/% 0.3)",
  "y ~ sin(2*pi*x/12) + atan2(z, x) + plogis(z) + pnorm(z) + lgamma(x)", "y ~ I(2^-z^2)",
  "y ~ I(x * 100000) + I(z * 0.0001) + I(k * 123456.7)", "y ~ pmax(xna, 40, na.rm=TRUE)",
  "y ~ I(gna %in% 'a') + is.na(xna)", "y ~ I(g > 'a') + I(k == '3')", "y ~ (b | b2)", "y ~ x + y:z",
  "y ~ x - (z - 1) - 1", "y ~ 0 + x + 1", "y ~ (x + offset(z))^2 + offset(k)", "y ~ 0 + x:g + h", "y ~ 1*x + 1/z + k",
  "y ~ signif(x, 2) + xor(b, xna > 40) + I(k/length(k))", "y ~ x + xna - xna",
  "y ~ I(gna %in% c('a', NA)) + I(xna %in% c(1, NA))")

# Every argument of every function, by position and by name.
arguments <- paste("y ~", c(
  "C(o, poly, 1)", "C(o, , 1)", "C(o, how.many=1) * x", "C(factor(g), treatment, 1)", "C(o, sum, 1):h + h",
  "C(factor(k), helmert, 2)", "C(o, poly, 1) - 1", "C(o, poly, 1):x", "C(o, sum, 7)", "C(o)",
  "C(factor(g), contr.treatment, 1, 3)", "C(factor(k), treatment, how=2):h + h", "I(C(o, sum))",
  "as.factor(C(o, helmert))", "factor(C(o, sum))", "C(b, sum)", "droplevels(factor(k), '3')",
  "droplevels(o, exclude='mid')", "droplevels(factor(k), 2:3)", "droplevels(unused)",
  "factor(g, exclude='b')", "factor(gna, exclude=c('b', NA))", "factor(k, labels='L')",
  "factor(g, c('c', 'b', 'a'), c('C', 'B', 'A'), NA, TRUE)", "factor(g, exclude='a', labels=c('B', 'C'))",
  "factor(g, labels=c('u', 'v', 'u'))", "ordered(g, c('c', 'b', 'a'), exclude='b')", "as.ordered(g)",
  "as.numeric(as.factor(gap))", "as.numeric(relevel(gap, 'c'))", "as.numeric(C(gap))", "relevel(gap, 3)",
  "as.numeric(factor(gap))", "as.numeric(droplevels(gap))", "as.numeric(factor(interaction(g, h)))",
  "interaction(g, h, drop=TRUE)", "ifelse(z > 0, b, NA) - 1", "ifelse(z > 0, g, 0)", "ifelse(z > 0, g, NA)",
  "ifelse(z > 0, as.numeric(o), 0)", "ifelse(z > 0, as.character(o), 'none')", "ifelse(no=z, yes=x, test=b)",
  "as.vector(scale(x))", "as.vector(g)", "pmax(b, b2)", "pmin(xna, z, na.rm=TRUE)", "log(b=2, x)",
  "round(x, -1)", "signif(x)", "atan2(x=z, y=x)", "I(x - quantile(xna, 0.3, TRUE, FALSE))",
  "I(x/max(x, z, 100, na.rm=TRUE))", "as.logical(k - 3)", "is.finite(xna)", "as.double(b)", "identity(x)",
  "trunc(z) + expm1(z) + log2(x) + log10(x) + tan(z) + cosh(z) + sinh(z) + tanh(z) + asinh(z) + acosh(x)",
  "asin(x/100) + acos(x/100) + atan(z) + atanh(x/100) + qlogis(x/100) + qnorm(x/100) + gamma(x/10)",
  "bs(x, 5, NULL, 2, TRUE, c(0, 100))", "bs(x, , c(30, 50))", "bs(x, df=9, knots=c(30, 50))",
  "ns(x, 4, NULL, TRUE, c(0, 100))", "ns(x, knots=c(50, 30), Boundary.knots=range(x))",
  "bs(x, knots=seq(20, 60, length=3))", "bs(x, knots=seq(60, 30, -15))", "bs(x, knots=rep(40, 1))",
  "poly(x, raw=TRUE, 2)", "poly(x, deg=2)", "polym(x, z, degree=2, raw=TRUE)", "poly(x)", "poly(x, z)",
  "cut(k, c(2, 4, 6), NULL, TRUE, FALSE, 2, TRUE)", "cut(x, c(100, 0, 40))", "cut(x, 3, FALSE)",
  "cut(x, 3, right=FALSE)", "cut(x, 3, include.lowest=TRUE)", "cut(x, 2, 1:2)", "scale(x, TRUE, 2)",
  "scale(x, 40)", "scale(b)", "cut(day, as.Date(c('2020-01-21', '2020-02-10', '2020-06-01')))",
  "cut(day, as.Date(c('2020-01-21', '2020-02-10', '2020-06-01')), right=TRUE)", "cut(day, 2, c(1, 2))",
  "cut(day, 3, labels=FALSE)", "as.character(day)", "I(as.character(day) == '2020-01-31')",
  "factor(as.Date(day))", "as.numeric(day)", "I(day > as.Date('2020-02-01'))",
  "bs(x, knots=c(40, 40, 40))", "ns(x, knots=c(30, 50, 50))", "ns(pmax(z, 0), 3)", "bs(pmin(z, 0), 5)",
  "ns(pmax(pmin(z, 0.3), -0.3), 4)", "ns(ifelse(abs(z) < 1, 0, z), 4)", "bs(ifelse(abs(z) < 1, 0, z), 6)"))

new <- data.frame(x = c(-50, 0, min(data$x), 47.3, max(data$x), 95, 300), z = c(-9, -3, 0, 0.3, 1, 4, 9))
beyond <- lapply(c(
  "bs(x, df=6)", "bs(x, knots=c(25, 40, 60))", "bs(x, df=4, degree=1)", "bs(x, df=5, degree=2)",
  "bs(x, df=7, degree=5, intercept=TRUE)", "bs(x, df=5, Boundary.knots=c(30, 60))", "ns(x, 1)", "ns(x, 5)",
  "ns(x, df=4, intercept=TRUE)", "ns(x, knots=c(40, 50), Boundary.knots=c(30, 60))", "poly(x, 5)",
  "poly(x, 3, raw=TRUE)", "poly(x, z, degree=3)", "scale(x)", "ns(z, 3):poly(x, 2)",
  "cut(x, c(0, 30, 50, 100))", "cut(x, c(0, 30, 50, 100), right=FALSE)"), function(right) {
  fit <- suppressWarnings(lm(as.formula(paste("y ~", right)), data))
  terms <- delete.response(terms(fit))
  frame <- suppressWarnings(model.frame(terms, new, na.action = na.pass, xlev = fit$xlevels))
  list(formula = paste("y ~", right), matrix = unname(model.matrix(terms, frame)))
})

updates <- lapply(list(
  c("y ~ x + z", ". ~ . + k"), c("y ~ x * z", "~ . - x:z"), c("y ~ x", "log(.) ~ ."), c("y ~ x + z", ". ~ .^2"),
  c("y ~ x + z - 1", ". ~ . * g"), c("y ~ x + offset(log(n))", ". ~ . + z"), c("y ~ x", ". ~ 1"),
  c("y ~ s(x, df=4) + z", ". ~ . - s(x, df = 4) + x"), c("y ~ x", "k ~ . - 1"), c("y ~ x - 1", ". ~ . + 1"),
  c("y ~ `my var`", ". ~ . + z"), c("y + z ~ x", "./2 ~ . - x")), function(pair) {
  c(pair, deparse1(update(as.formula(pair[1]), as.formula(pair[2]))))
})

out <- gzfile("formulas.json.gz", "w")
writeLines(toJSON(list(corpus = lapply(readLines("formula_corpus.txt"), describe),
                       further = lapply(further, describe), random = random,
                       arguments = lapply(arguments, describe), new = as.list(new),
                       beyond = beyond, updates = updates),
                  digits = I(13), auto_unbox = TRUE, null = "null", na = "null"), out)
close(out)
