# Writes remedies.json: the answers of MASS, sandwich, glmnet, boot and glm. From the project's root:
#     Rscript tests/reference/make_remedies.R

for (name in c("MASS", "sandwich", "glmnet", "boot", "jsonlite")) suppressMessages(library(name, character.only = TRUE))
load_data <- function(name) read.csv(file.path("lecturestats/datasets/data", paste0(name, ".csv")), stringsAsFactors = TRUE)
plain <- function(x) unname(as.matrix(x))

series <- function(data, formula) {
  m <- lm(as.formula(formula), load_data(data))
  X <- model.matrix(m); y <- model.response(model.frame(m)); n <- length(y)
  orcutt <- function(steps) {
    b <- coef(m)
    for (step in seq_len(steps)) {
      e <- drop(y - X %*% b); rho <- sum(e[-1] * e[-n]) / sum(e[-n]^2)
      fit <- lm(I(y[-1] - rho * y[-n]) ~ I(X[-1, ] - rho * X[-n, ]) - 1); b <- coef(fit)
    }
    list(rho = rho, table = plain(coef(summary(fit))))
  }
  list(data = data, formula = formula, one_step = orcutt(1), converged = orcutt(500),
       hac = unname(sqrt(diag(NeweyWest(m, lag = 3, prewhite = FALSE, adjust = TRUE)))))
}

several <- function(data, formula) {
  d <- load_data(data); f <- as.formula(formula); m <- lm(f, d)
  X <- model.matrix(m)[, -1]; y <- model.response(model.frame(m))
  resistant <- function(psi) {
    fit <- rlm(f, d, psi = psi, acc = 1e-12, maxit = 500)
    list(table = plain(coef(summary(fit))[, 1:2]), s = fit$s, weights = fit$w[1:20])
  }
  # glmnet divides y by its standard deviation, which changes the meaning of a ridge penalty.
  net <- function(alpha, lambda) as.vector(coef(glmnet(X, y, alpha = alpha, lambda = lambda, thresh = 1e-22, maxit = 1e7)))
  folds <- cv.glmnet(X, y, lambda = c(1, 0.3, 0.1), foldid = seq_along(y) %% 5 + 1, thresh = 1e-22, maxit = 1e7)
  set.seed(1)
  cases <- boot(cbind(y, 1, X), function(rows, i) .lm.fit(rows[i, -1], rows[i, 1])$coefficients, R = 40000)
  bca <- sapply(seq_along(coef(m)), function(j) boot.ci(cases, type = "bca", index = j, L = empinf(cases, index = j, type = "jack"))$bca[4:5])
  list(data = data, formula = formula, huber = resistant(psi.huber), bisquare = resistant(psi.bisquare),
       ridge = net(0, 0.2 * sqrt(mean((y - mean(y))^2))), lasso = net(1, 0.3), cv = cbind(folds$cvm, folds$cvsd),
       boot_se = apply(cases$t, 2, sd), bca = t(bca))
}

counts <- function(data, formula, exposure = NULL) {
  d <- load_data(data); d$t <- if (is.null(exposure)) 1 else d[[exposure]]
  one <- function(family, test) {
    m <- glm(as.formula(formula), family, d, offset = log(t), control = list(epsilon = 1e-14))
    list(table = plain(coef(summary(m))), deviance = c(m$deviance, m$null.deviance), aic = m$aic,
         terms = drop1(m, test = "LRT")$Deviance[-1] - m$deviance, dispersion = sum(residuals(m, "pearson")^2) / m$df.residual,
         sequential = tail(anova(m, test = test)[[if (test == "F") "Pr(>F)" else "Pr(>Chi)"]], -1),
         fitted = unname(fitted(m)), cooks = unname(cooks.distance(m)), profile = plain(suppressMessages(confint(m))))
  }
  list(data = data, formula = formula, exposure = exposure, poisson = one(poisson, "Chisq"), quasi = one(quasipoisson, "F"))
}

answers <- list(
  versions = c(R.version.string, sapply(c("MASS", "sandwich", "glmnet", "boot"), function(p) paste(p, packageVersion(p)))),
  series = list(series("ice_cream", "consumption ~ income + price + temperature"), series("beer_quarterly", "production ~ period")),
  several = list(several("auto_mpg", "mpg ~ weight + horsepower + engine"), several("diabetes", "progression ~ bmi + ldl + cholesterol + age")),
  counts = list(counts("warp_breaks", "breaks ~ wool + tension"), counts("ship_damage", "incidents ~ type + built + period", "months")))
writeLines(toJSON(answers, digits = I(10), auto_unbox = TRUE, null = "null", na = "null"), "tests/reference/remedies.json")
