"""Print pip constraints that pin each runtime dependency to its lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
requirements = [*project["dependencies"], *extras["interactive"], *extras["lasso"]]
print("\n".join(requirement.replace(">=", "==") for requirement in requirements))
# The lowest ipywidgets is Colab's, so run it in Colab's kernel.
print("ipykernel==6.17.1\nipython==7.34.0")
