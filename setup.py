"""Maps each top-level folder into the namespace package `shadowatt`."""

from setuptools import find_namespace_packages, setup

FOLDERS = ["config", "dashboard", "formats", "live", "models", "pipelines", "transforms"]

setup(
    packages=[
        f"shadowatt.{package}"
        for package in find_namespace_packages(include=[*FOLDERS, *(f"{folder}.*" for folder in FOLDERS)])
    ],
    package_dir={f"shadowatt.{folder}": folder for folder in FOLDERS},
    package_data={"": ["py.typed", "*.pyi", "*.yaml", "*.html", "*.css", "*.js"]},
)
