import numpy as np
import pytest

from vpdm_pipeline.storage import read_arrays, write_arrays


@pytest.mark.parametrize("mapped", [False, True])
def test_arrays_of_every_type_come_back_and_changing_them_leaves_the_file(tmp_path, mapped):
    kinds = [bool, "u1", "i1", "u2", "i2", "f2", "u4", "i4", "f4", "u8", "i8", "f8"]
    shapes = [(), (0,), (3,), (2, 0), (1, 5)]
    arrays = {f"{kind}{shape}": np.full(shape, 3).astype(kind) for kind in kinds for shape in shapes}
    write_arrays(path := tmp_path / "arrays.safetensors", arrays)
    for array in read_arrays(path, mapped).values():
        array[...] = 0
    found = read_arrays(path, mapped)
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name], array, strict=True)
