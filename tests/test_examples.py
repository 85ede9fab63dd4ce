import pytest

import simstudy
from simstudy.catalogue import examples


@pytest.mark.parametrize("name", examples.titles())
def test_every_example_passes_its_check_from_a_copy_of_its_files(tmp_path, name):
    claims = simstudy.run(examples.copy(name, tmp_path)[0], jobs=1).claims
    surprises = claims[claims.verdict != claims.expected]
    assert len(claims) and surprises.empty, surprises.finding.tolist()
