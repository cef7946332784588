# Writes reference.json, R's answers that the tests compare with. Run it from the project's root:
#     Rscript tests/reference/make_reference.R
# It needs car, jsonlite, leaps, lmtest, MASS, nlme, nnet, pROC and sandwich.

packages <- c("car", "jsonlite", "leaps", "lmtest", "MASS", "nlme", "nnet", "pROC", "sandwich")
for (name in packages) suppressMessages(library(name, character.only = TRUE))

load_data <- function(name) {
  path <- file.path("lecturestats/datasets/data", paste0(name, ".csv"))
  if (!file.exists(path)) path <- file.path("../shared/data/test_only", paste0(name, ".csv"))
  read.csv(path, stringsAsFactors = TRUE)
}
plain <- function(x) unname(as.matrix(x))
first <- function(x) plain(head(x, 6))

linear_case <- function(data, ours, theirs, weights = NULL, rows = NULL, square = NULL) {
  d <- load_data(data)
  if (!is.null(rows)) d <- d[eval(parse(text = rows), d), ]
  d$w <- if (is.null(weights)) 1 else eval(parse(text = weights), d)
  f <- as.formula(theirs, env = environment())
  m <- do.call(lm, list(f, d, weights = d$w, y = TRUE, qr = TRUE))
  s <- summary(m)
  X <- model.matrix(m)
  root <- sqrt(d$w)
  e <- resid(m) * root
  terms <- attr(terms(m), "term.labels")
  intercept <- attr(terms(m), "intercept") == 1
  new <- d[1:3, ]
  out <- list(
    data = data, formula = ours, weights = weights, rows = rows,
    coefficients = plain(cbind(coef(s), confint(m))),
    statistics = c(s$sigma, s$r.squared, s$adj.r.squared, AIC(m) - 2, BIC(m) - log(nrow(d))),
    press = sum((e / (1 - hatvalues(m)))^2),
    robust = sapply(c("HC0", "HC1", "HC2", "HC3"), function(type) sqrt(diag(vcovHC(m, type))), simplify = FALSE),
    predict = plain(cbind(predict(m, new, interval = "confidence"),
                          predict(m, new, interval = "prediction", weights = new$w)[, 2:3])),
    influence = first(cbind(hatvalues(m), rstandard(m), rstudent(m), cooks.distance(m), dffits(m))),
    dfbetas = first(dfbetas(m)),
    shapiro = unlist(shapiro.test(e)[1:2], use.names = FALSE)
  )
  if (nrow(d) < 100) {  # Pan's series is reliable up to about here
    whitened <- lm(I(m$y * root) ~ I(X * root) - 1)
    out$durbin_watson <- sapply(c("greater", "less", "two.sided"), function(side) {
      test <- dwtest(whitened, alternative = side, exact = TRUE, iterations = 200)
      c(test$statistic, test$p.value)
    }, USE.NAMES = FALSE)
  }
  if (length(terms) == 0) return(out)
  out$f <- s$fstatistic[[1]]
  out$sequential <- plain(head(anova(m), -1))
  out$partial <- plain(head(Anova(m, type = 2), -1))
  slopes <- if (intercept) X[, -1, drop = FALSE] else X
  whitened <- data.frame(y = m$y * root, X = I(X * root), slopes = I(slopes))
  out$breusch_pagan <- unlist(bptest(y ~ X - 1, ~slopes, data = whitened)[c(1, 2, 4)], use.names = FALSE)
  halves <- factor(round(fitted(m), 8) > median(round(fitted(m), 8)))
  out$brown_forsythe <- unlist(leveneTest(e, halves)[1, 2:3], use.names = FALSE)
  last_two <- tail(diag(ncol(X)), 2)
  out$joint <- unlist(linearHypothesis(m, last_two, c(0.5, -1)[seq_len(nrow(last_two))])[2, 5:6], use.names = FALSE)
  out$joint_hc3 <- linearHypothesis(m, last_two, white.adjust = "hc3")$F[2]
  larger <- update(m, as.formula(paste(". ~ . +", paste0("I(", square, ")", collapse = "+"))))
  out$square <- square
  out$curvature <- unlist(anova(m, larger)[2, 5:6], use.names = FALSE)
  groups <- factor(do.call(paste, d[all.vars(f)[-1]]))
  if (nlevels(groups) < nrow(d)) {
    out$lack_of_fit <- unlist(anova(m, lm(update(f, . ~ groups + 1), d, weights = w))[2, c(1, 3, 5, 6)], use.names = FALSE)
  }
  if (!intercept) return(out)
  if (length(terms) > 1) out$vif <- unname(as.matrix(suppressMessages(vif(m)))[, 1])
  moments <- cov.wt(cbind(m$y, slopes), d$w / sum(d$w))$cov
  out$standardized <- unname(coef(m)[-1] * sqrt(diag(moments)[-1] / moments[1, 1]))
  out$partial_correlations <- unname(-cov2cor(solve(moments))[1, -1])
  profile <- MASS::boxcox(m, seq(-5, 5, by = 0.001), plotit = FALSE)
  if (!is.null(weights)) {  # MASS does not weight the response, so each power is fitted here
    scaled <- m$y / exp(mean(log(m$y)))
    profile$y <- sapply(profile$x, function(power) {
      z <- if (abs(power) < 1e-9) log(scaled) else (scaled^power - 1) / power
      -nrow(d) / 2 * log(sum(d$w * lm.wfit(X, z, d$w)$residuals^2))
    })
  }
  out$boxcox <- c(profile$x[which.max(profile$y)], range(profile$x[profile$y > max(profile$y) - qchisq(0.95, 1) / 2]))
  out
}

linear <- list(
  fire = linear_case("fire_damage", "damage ~ distance", "damage ~ distance", square = "distance^2"),
  galton = linear_case("galton", "height ~ father + mother*sex", "height ~ father + mother*sex",
                       square = c("father^2", "mother^2")),
  cars_weighted = linear_case("auto_mpg", "mpg ~ log(weight) + horsepower + origin", "mpg ~ log(weight) + horsepower + origin",
                              weights = "1000/horsepower", square = c("log(weight)^2", "horsepower^2")),
  pipeline_weighted = linear_case("pipeline", "lab ~ field", "lab ~ field", weights = "1/field^2", square = "field^2"),
  ice_cream = linear_case("ice_cream", "consumption ~ income + price + temperature", "consumption ~ income + price + temperature",
                          square = c("income^2", "price^2", "temperature^2")),
  beer = linear_case("beer_quarterly", "production ~ period + C(quarter)", "production ~ period + factor(quarter)",
                     rows = "year >= 1992", square = "period^2"),
  corrosion_weighted = linear_case("corrosion", "weight_loss ~ iron + iron^2", "weight_loss ~ iron + I(iron^2)",
                                   weights = "1/(1 + iron)", square = "iron^3"),
  cement_no_intercept = linear_case("hald_cement", "heat ~ aluminate + tricalcium_silicate - 1", "heat ~ aluminate + tricalcium_silicate - 1",
                                    square = c("aluminate^2", "tricalcium_silicate^2")),
  school_factors = linear_case("hsb2", "write ~ ses*program + read", "write ~ ses*program + read", square = "read^2"),
  mean_only = linear_case("lsd", "math_score ~ 1", "math_score ~ 1")
)
# R moves interactions to the end, so this case is typed in R's order.
linear$school_factors$formula <- "write ~ ses + program + read + ses:program"

correlation_case <- function(data, x, y, given, alternative) {
  d <- load_data(data)
  test <- cor.test(d[[x]], d[[y]], alternative = sub("-", ".", alternative))
  left <- function(v) resid(lm(reformulate(given, v), d))
  list(data = data, x = x, y = y, given = given, alternative = alternative,
       plain = unname(c(test$estimate, test$conf.int, test$statistic, test$p.value)),
       partial = c(cor(left(x), left(y)), coef(summary(lm(reformulate(c(x, given), y), d)))[2, 3]))
}
correlations <- list(
  correlation_case("lsd", "concentration", "math_score", "minutes", "less"),
  correlation_case("galton", "father", "height", c("sex", "mother"), "greater"),
  correlation_case("hald_cement", "aluminate", "heat", c("ferrite", "dicalcium_silicate"), "two-sided")
)

reweight_case <- function(data, formula, on) {
  m <- gls(as.formula(formula), load_data(data), weights = varPower(form = as.formula(paste("~", on))))
  list(data = data, formula = formula, on = on, coefficients = plain(coef(summary(m))[, 1:2]))
}
reweights <- list(
  reweight_case("pipeline", "lab ~ field", "field"),
  reweight_case("auto_mpg", "mpg ~ weight + origin", "weight"),
  reweight_case("diabetes", "progression ~ bmi + blood_pressure", "bmi")
)

logistic_case <- function(data, formula, trials = NULL) {
  d <- load_data(data)
  f <- as.formula(formula)
  events <- d[[all.vars(f)[1]]]
  size <- if (is.null(trials)) rep(1, nrow(d)) else d[[trials]]
  d$counts <- cbind(events, size - events)
  tight <- glm.control(epsilon = 1e-14, maxit = 100)
  fit <- function(f, start = NULL) do.call(glm, list(f, binomial, d, control = tight, start = start))
  f <- update(f, counts ~ .)
  m <- fit(f, coef(fit(f)))  # restarted, so that the weights are those of the final estimates
  X <- model.matrix(m)
  profile <- sapply(2:ncol(X), function(j) sapply(c(-1, 1), function(side) {
    rise <- function(b) suppressWarnings(glm.fit(X[, -j, drop = FALSE], d$counts, offset = b * X[, j], family = binomial(),
      mustart = fitted(m), control = tight))$deviance - deviance(m) - qchisq(0.95, 1)
    uniroot(rise, sort(coef(m)[j] + side * c(0, 3) * sqrt(vcov(m)[j, j])), tol = 1e-12)$root
  }))
  link <- predict(m, d[1:3, ], se.fit = TRUE)
  outcome <- rep(rep(1:0, nrow(d)), t(d$counts))
  p <- round(rep(fitted(m), size), 12)
  group <- droplevels(cut(p, c(-Inf, unique(quantile(p, 1:10 / 10)))))
  observed <- tapply(outcome, group, sum); expected <- tapply(p, group, sum); n <- table(group)
  null <- fit(counts ~ 1, coef(fit(counts ~ 1)))
  list(
    data = data, formula = formula, trials = trials,
    coefficients = plain(coef(summary(m))), profile = t(profile),
    statistics = c(deviance(m), m$null.deviance, logLik(m), AIC(m), BIC(m)),
    tests = c(m$null.deviance - deviance(m), anova(null, m, test = "Rao")$Rao[2],
              linearHypothesis(m, diag(ncol(X))[-1, ])$Chisq[2]),
    sequential = anova(m)$Deviance[-1], partial = Anova(m)[[1]],
    vif = if (ncol(X) > 2) unname(as.matrix(vif(m))[, 1]),
    predict = plain(plogis(link$fit + outer(link$se.fit, qnorm(c(0.5, 0.025, 0.975))))),
    influence = first(cbind(hatvalues(m), rstandard(m), rstudent(m), cooks.distance(m))),
    residuals = first(cbind(resid(m, "response"), resid(m, "pearson"), resid(m, "deviance"))),
    pearson = sum(resid(m, "pearson")^2),
    auc = as.numeric(auc(roc(outcome, p, quiet = TRUE))),
    confusion = plain(unclass(table(outcome, p >= 0.4))),
    hosmer_lemeshow = c(sum((observed - expected)^2 / (expected * (1 - expected / n))), length(n) - 2),
    doses = if (ncol(X) == 2) with(list(x = dose.p(m, p = c(0.5, 0.9))), plain(cbind(c(x), attr(x, "SE"))))
  )
}
logistic <- list(
  bpd = logistic_case("bpd", "bpd ~ gestational_age + birth_weight"),
  hsb2 = logistic_case("hsb2", "honcomp ~ female + read + science"),
  low_birth_weight = logistic_case("low_birth_weight", "low ~ age + mother_weight + race + smoke"),
  beetles = logistic_case("beetles", "killed ~ log_dose", "exposed"),
  menarche = logistic_case("menarche", "reached ~ age", "girls")
)

school <- load_data("hsb2")
classes <- multinom(program ~ ses + write, school, trace = FALSE, reltol = 1e-15, maxit = 1000, Hess = TRUE)
multinomial <- list(params = t(plain(coef(classes))), se = t(plain(summary(classes)$standard.errors)),
                    deviance = deviance(classes), aic = AIC(classes), fitted = first(fitted(classes)), partial = Anova(classes)[[1]])

nonlinear_case <- function(data, formula, start, rows = NULL, weights = NULL) {
  d <- load_data(data)
  if (!is.null(rows)) d <- d[eval(parse(text = rows), d), ]
  d$w <- if (is.null(weights)) 1 else eval(parse(text = weights), d)
  m <- nls(as.formula(formula), d, start, weights = w, control = nls.control(tol = 1e-7, nDcentral = TRUE))
  list(data = data, formula = formula, rows = rows, weights = weights, names = names(start),
       coefficients = plain(coef(summary(m))[, 1:3]), s = summary(m)$sigma, aic = AIC(m) - 2)
}
nonlinear <- list(
  nonlinear_case("sprint_100m", "seconds ~ a*exp(-b*(year - 1900)) + c", list(a = 1, b = 0.01, c = 9)),
  nonlinear_case("dnase", "density ~ low + (high - low)/(1 + exp((mid - log(concentration))/width))",
                 list(low = 0, high = 2, mid = 1.5, width = 1), rows = "run == 1"),
  nonlinear_case("dnase", "density ~ top*concentration/(half + concentration)", list(top = 2, half = 3), rows = "run == 2", weights = "1/concentration"),
  nonlinear_case("pipeline", "lab ~ a*field^b", list(a = 1, b = 1), weights = "1/field^2")
)

subset_case <- function(data, ours, theirs) {
  d <- na.omit(load_data(data))
  d$player <- NULL
  f <- as.formula(theirs)
  s <- summary(regsubsets(f, d, nbest = 2, nvmax = 20))
  full <- do.call(lm, list(f, d))
  chosen <- function(m) attr(terms(m), "term.labels")
  empty <- update(full, . ~ 1)
  list(data = data, formula = ours, sse = s$rss, cp = s$cp, adj_r2 = s$adjr2, which = plain(s$which[, -1] * 1),
       backward_aic = chosen(step(full, direction = "backward", trace = 0)),
       forward_aic = chosen(step(empty, formula(full), direction = "forward", trace = 0)),
       both_bic = chosen(step(empty, formula(full), trace = 0, k = log(nrow(d)))))
}
subsets <- list(subset_case("hitters", "salary ~ . - player", "salary ~ ."), subset_case("diabetes", "progression ~ .", "progression ~ ."))

births <- load_data("low_birth_weight")
births$birth_weight <- NULL
logistic_step <- attr(terms(step(glm(low ~ ., binomial, births), direction = "backward", trace = 0)), "term.labels")

cars <- load_data("auto_mpg")
versions <- c(R = R.version.string, sapply(packages, function(name) format(packageVersion(name))))
answers <- list(versions = as.list(versions), linear = linear, correlations = correlations, reweights = reweights,
  logistic = logistic, multinomial = multinomial, nonlinear = nonlinear, subsets = subsets, logistic_step = logistic_step,
  poly = unname(coef(lm(mpg ~ poly(horsepower, 3) + scale(weight), cars))),
  three_models = plain(anova(lm(mpg ~ weight, cars), lm(mpg ~ weight + origin, cars), lm(mpg ~ weight*origin, cars))[-1, 5:6]))
lines <- sapply(names(answers), function(key) paste0('"', key, '": ', toJSON(answers[[key]], digits = I(13), auto_unbox = TRUE, null = "null")))
writeLines(paste0("{\n", paste(lines, collapse = ",\n"), "\n}"), "tests/reference/reference.json")
