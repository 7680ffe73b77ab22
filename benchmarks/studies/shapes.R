# scam's fits for shapes.py: Rscript benchmarks/studies/shapes.R DATA.csv FITS.csv [FORMULA]
#
# Given a formula, FITS has each row's prediction from the other folds. Otherwise each run of DATA
# has its family and basis, and FITS has a row for each run: the linear predictor on a grid, and
# then its standard errors.
suppressMessages(library(scam))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
if (length(arguments) > 2) {
  fits <- numeric(nrow(rows))
  for (held in split(seq_along(fits), rows$fold)) {
    fits[held] <- predict(scam(as.formula(arguments[3]), data = rows[-held, ]), rows[held, ])
  }
} else {
  grid <- data.frame(x = seq(0.01, 0.99, length.out = 50))
  fits <- t(sapply(split(rows, rows$run), function(d) {
    formula <- as.formula(sprintf("y ~ s(x, bs='%s')", d$bs[1]))
    unlist(predict(suppressWarnings(scam(formula, get(d$family[1])(), d)), grid, se.fit = TRUE))
  }))
}
write.table(fits, arguments[2], sep = ",", row.names = FALSE, col.names = FALSE)
