from coreml_judge import selftest


def test_the_judge_catches_every_planted_fault():
    assert selftest.main() == 0
