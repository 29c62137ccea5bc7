"""scikit-learn's installed tests of Pipeline, run through our fit loop."""

import os
import re
import subprocess
import sys

# Our Pipeline takes a plain sample_weight, which this test expects to be rejected.
EXPECTED_FAILURES = {"test_pipeline_param_error"}
PLUGIN = """
import sklearn.pipeline
from sklearn_coresets import Pipeline

Pipeline._needs_own_fit = lambda self, params: True
sklearn.pipeline.Pipeline = Pipeline
"""


def test_sklearn_pipeline_tests_pass(tmp_path):
    (tmp_path / "force_fit_loop.py").write_text(PLUGIN)
    options = ["-p", "force_fit_loop", "-p", "no:cacheprovider", "-q", "--tb=short"]
    output = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", "sklearn.tests.test_pipeline"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    ).stdout
    failures = set(re.findall(r"^(?:FAILED|ERROR) \S*::(\w+)", output, re.MULTILINE))
    assert failures == EXPECTED_FAILURES, output
