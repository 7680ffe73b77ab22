# scam's fits for shapes.py: Rscript benchmarks/studies/shapes.R DATA.csv FITS.csv
# Each run of DATA has its family and basis. FITS has a row for each, with the linear predictor on
# a grid and then its standard errors; they are missing where scam failed.
suppressMessages(library(scam))
files <- commandArgs(trailingOnly = TRUE)
grid <- data.frame(x = seq(0.01, 0.99, length.out = 50))
rows <- read.csv(files[1])
fits <- sapply(split(rows, rows$run), function(d) {
  formula <- as.formula(sprintf("y ~ s(x, bs='%s')", d$bs[1]))
  tryCatch(
    unlist(predict(suppressWarnings(scam(formula, get(d$family[1])(), d)), grid, se.fit = TRUE)),
    error = function(e) rep(NA, 2 * nrow(grid))
  )
})
write.table(t(fits), files[2], sep = ",", na = "nan", row.names = FALSE, col.names = FALSE)
