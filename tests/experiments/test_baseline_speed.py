from configs.baseline_speed import get_config
from experiments.baseline_speed import main


def test_the_quick_config_writes_a_row_for_each_job(tmp_path):
    main(get_config("quick"), tmp_path)
    haralick, mixture = (tmp_path / "speed.md").read_text().splitlines()[2:]
    assert "Haralick" in haralick
    assert "GMM-HMRF" in mixture
