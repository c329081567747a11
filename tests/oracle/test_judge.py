from coreml_judge import selftest, selftest_features


def test_the_judge_catches_every_planted_fault():
    assert selftest.main() == 0


def test_the_judge_agrees_with_pytorch_on_states_functions_images_and_pipelines():
    assert selftest_features.main() == 0
