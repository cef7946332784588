# Writes groups.json: emmeans' and car's answers. Run it from the project's root:
#     Rscript tests/reference/make_groups.R

for (name in c("car", "emmeans", "jsonlite", "lmtest")) suppressMessages(library(name, character.only = TRUE))
load_data <- function(name) read.csv(file.path("lecturestats/datasets/data", paste0(name, ".csv")), stringsAsFactors = TRUE)
plain <- function(x) unname(as.matrix(x))
numbers <- function(x, ...) plain(Filter(is.numeric, as.data.frame(summary(x, ...))))

case <- function(data, formula, group, by, x, weights = NULL, logistic = FALSE) {
  d <- load_data(data)
  d <- d[complete.cases(d[all.vars(as.formula(formula))]), ]
  d$w <- if (is.null(weights)) 1 else eval(parse(text = weights), d)
  sums <- sapply(names(Filter(is.factor, d[all.vars(as.formula(formula))])), function(f) "contr.sum", simplify = FALSE)
  m <- if (logistic) glm(as.formula(formula), binomial, d, contrasts = sums, control = list(epsilon = 1e-14))
       else lm(as.formula(formula), d, weights = w, contrasts = sums)
  grid <- function(...) suppressMessages(emmeans(m, group, data = d, cov.keep = character(0), ...))
  pairs <- function(adjust, ...) {  # emmeans' order is b - a, c - a, c - b too
    numbers(contrast(grid(...), "revpairwise", adjust = adjust), infer = TRUE)[, c(1, 2, 6, 7, 4, 5), drop = FALSE]
  }
  list(data = data, formula = formula, group = group, by = by, x = x, weights = weights, logistic = logistic,
       means = numbers(grid(), type = "response")[, -3], means_by = numbers(grid(by = by), type = "response")[, -3],
       tukey = pairs("tukey"), bonferroni = pairs("bonferroni"), scheffe = pairs("scheffe"), tukey_by = pairs("tukey", by = by),
       slopes = numbers(suppressMessages(emtrends(m, group, var = x, data = d, delta.var = 1e-4, cov.keep = character(0))), infer = TRUE)[, c(1, 2, 6, 7, 4, 5)],
       type3 = if (logistic) Anova(m, type = 3)[[1]] else head(Anova(m, type = 3)[["F value"]], -1)[-1])
}

cars <- load_data("auto_mpg")
line <- lm(mpg ~ weight + horsepower, cars)
answers <- list(
  versions = list(R = R.version.string, emmeans = format(packageVersion("emmeans")), car = format(packageVersion("car"))),
  cases = list(
    case("hsb2", "write ~ ses*gender + ses*read + school_type", "ses", "gender", "read"),
    case("hitters", "salary ~ league*division + league*hits + years", "league", "division", "hits", weights = "1/years"),
    case("swim_100m", "seconds ~ sex*year", "sex", NULL, "year"),
    case("low_birth_weight", "birth_weight ~ race*mother_weight + age", "race", NULL, "mother_weight", weights = "age"),
    case("hsb2", "honcomp ~ program*gender + program*read", "program", "gender", "read", logistic = TRUE)),
  breusch_pagan = unname(bptest(line, studentize = FALSE)$statistic),
  spearman = unlist(cor.test(cars$acceleration, cars$model_year, method = "spearman", exact = FALSE)[c("estimate", "p.value")], use.names = FALSE))
writeLines(toJSON(answers, digits = I(12), auto_unbox = TRUE, null = "null"), "tests/reference/groups.json")
