"""The gazetteer, and the script that builds it. README.md has the credits."""
