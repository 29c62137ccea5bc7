"""Array routines that several packages share. They do not depend on estimators."""
