import pytest
from pi_lore.memory.notes.service import Notes


@pytest.fixture
def notes(lore):
    part = lore.store.part(Notes)
    part.open()
    return part
