# Writes links.json: probit fits by glm, and negative binomial fits by MASS. From the project's root:
#     Rscript tests/reference/make_links.R

for (name in c("MASS", "jsonlite")) suppressMessages(library(name, character.only = TRUE))
load_data <- function(name) read.csv(file.path("lecturestats/datasets/data", paste0(name, ".csv")), stringsAsFactors = TRUE)
plain <- function(x) unname(as.matrix(x))
tight <- glm.control(epsilon = 1e-14, maxit = 200)

# MASS's anova of one fit holds theta fixed. Each model in the sequence must have its own.
sequential <- function(m) {
  if (!inherits(m, "negbin")) return(na.omit(anova(m)$Deviance))
  labels <- attr(terms(m), "term.labels")
  without <- function(k) update(m, paste(c(". ~ .", tail(labels, k)), collapse = " - "))
  diff(sapply(length(labels):0, function(k) without(k)$twologlik))
}

figures <- function(m) {
  link <- predict(m, se.fit = TRUE)
  # MASS gives no limits for a mean. With theta estimated, they are set by t.
  df <- if (inherits(m, "negbin")) df.residual(m) else Inf
  ends <- outer(link$se.fit, c(0, -1, 1) * qt(0.975, df)) + link$fit
  list(table = plain(coef(summary(m))), deviance = deviance(m), null_deviance = m$null.deviance, aic = AIC(m),
       predicted = plain(head(m$family$linkinv(ends))),
       influence = plain(head(cbind(hatvalues(m), rstandard(m), cooks.distance(m)))),
       sequential = sequential(m))
}

menarche <- glm(cbind(reached, girls - reached) ~ age, binomial("probit"), load_data("menarche"), control = tight)
doses <- dose.p(menarche, p = c(0.1, 0.5, 0.9))
school <- load_data("hsb2")
honours <- glm(honcomp ~ female + read + science, binomial("probit"), school, control = tight)
chosen <- step(glm(honcomp ~ female + read + science + math, binomial("probit"), school), trace = 0)

warp <- load_data("warp_breaks")
full <- glm.nb(breaks ~ wool * tension, warp, control = tight)
reduced <- glm.nb(breaks ~ tension, warp, control = tight)
ships <- glm.nb(incidents ~ type + offset(log(months)), subset(load_data("ship_damage"), months > 0), control = tight)

write_json(list(
  R = R.version.string,
  menarche = c(figures(menarche), list(doses = plain(cbind(doses, attr(doses, "SE"))))),
  honours = c(figures(honours), list(
    classified = as.vector(t(table(school$honcomp, fitted(honours) >= 0.3))),
    score = anova(update(honours, . ~ 1), honours, test = "Rao")$Rao[2],
    chosen = attr(terms(chosen), "term.labels"))),
  warp = c(figures(full), list(theta = full$theta, ratio = anova(reduced, full)$"LR stat."[2])),
  ships = c(figures(ships), list(theta = ships$theta))
), "tests/reference/links.json", digits = 12, auto_unbox = TRUE)
