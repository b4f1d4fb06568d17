"""MATLAB and NumPy files."""

import h5py
import numpy as np
import pytest
import scipy.io

from fusion_jax.data.reading import read_recording
from fusion_jax.errors import InputError


def save_mat73(path, variables):
    def put(group, values):
        for name, value in values.items():
            if isinstance(value, dict):
                put(group.create_group(name), value)
            else:
                group.create_dataset(name, data=np.atleast_2d(value).T).attrs["MATLAB_class"] = np.bytes_(
                    "double"
                )

    with h5py.File(path, "w", userblock_size=512) as file:
        put(file, variables)


SAVERS = {
    "5.mat": scipy.io.savemat,
    "4.mat": lambda path, variables: scipy.io.savemat(path, variables, format="4"),
    "7.mat": lambda path, variables: scipy.io.savemat(path, variables, do_compression=True),
    "73.mat": save_mat73,
    "plain.npz": lambda path, variables: np.savez(path, **variables),
    "packed.npz": lambda path, variables: np.savez_compressed(path, **variables),
}


def saved(folder, kind, variables, stem="run"):
    path = folder / f"{stem}.{kind.partition('.')[2]}"
    SAVERS[kind](path, variables)
    return path


@pytest.mark.parametrize("kind", SAVERS)
@pytest.mark.parametrize("turn", [np.asarray, np.asfortranarray, np.transpose, lambda x: x.T.copy()])
def test_one_matrix_gives_numbered_channels(tmp_path, signals, table_of, either_way, kind, turn):
    recording = read_recording(saved(tmp_path, kind, {"data": turn(signals)}), 100)
    assert list(recording.channels) == ["1", "2", "3"]
    np.testing.assert_array_equal(table_of(recording), signals.astype(np.float32))


@pytest.mark.parametrize("kind", SAVERS)
def test_vectors_are_named_and_strays_left_out(tmp_path, signals, table_of, kind):
    variables = {
        "acc": signals[:, 0],
        "mic": signals[:, 1],
        "Fs": 5120,
        "rpm": 880,
        "ans": 3,
        "i": np.ones(20),
    }
    recording = read_recording(saved(tmp_path, kind, variables))
    assert {name: c.rate for name, c in recording.channels.items()} == {"acc": 5120, "mic": 5120}
    assert recording.rpm == 880 and "left out i " in recording.problems[0].message
    np.testing.assert_array_equal(table_of(recording), signals[:, :2].astype(np.float32))


@pytest.mark.parametrize("kind", ["5.mat", "73.mat"])
def test_nested_structs_with_rates_of_their_own(tmp_path, signals, kind):
    run = {"acc": {"x": signals[:100, 0], "fs": 1000.0}, "mic": {"x": signals[:, 1], "dt": 1 / 3000}}
    channels = read_recording(saved(tmp_path, kind, {"run_17": run})).channels
    assert {name: c.rate for name, c in channels.items()} == {"acc.x": 1000, "mic.x": 3000}
    np.testing.assert_array_equal(channels["acc.x"].samples, signals[:100, 0].astype(np.float32))


def test_names_do_not_carry_the_name_of_the_file(tmp_path, signals):
    variables = {"run7_acc": signals[:, 0], "t": np.arange(300) / 2560, "mic_run7": signals[:, 1]}
    channels = read_recording(saved(tmp_path, "5.mat", variables, "run7")).channels
    assert {name: c.rate for name, c in channels.items()} == {"acc": 2560, "mic": 2560}


def test_a_loggers_struct_array_gives_channels_by_name(tmp_path, signals):
    def entries(*rows):
        return np.array([list(rows)], [(field, object) for field in ("Name", "Data", "Unit", "Raster")])

    times = entries(("", np.arange(300) / 73_000, "s", "HostService"))
    values = entries(("force", signals[:19, 0], "N", "Mech_4kHz"), ("vibration_1", signals[:, 1], "", "Host"))
    path = saved(tmp_path, "5.mat", {"N15_K001_1": {"X": times, "Y": values}}, "N15_K001_1")
    channels = read_recording(path, 64_000).channels
    assert {n: (c.rate, c.unit) for n, c in channels.items()} == {
        "force": (4000, "N"),
        "vibration_1": (64_000, ""),
    }
    np.testing.assert_array_equal(channels["vibration_1"].samples, signals[:, 1].astype(np.float32))


def cwru(number, signals):
    return {
        f"X{number}_DE_time": signals[:, :1],
        f"X{number}_FE_time": signals[:, 1:2],
        f"X{number}RPM": int(number),
    }


def test_cwru_files_give_their_own_variables(tmp_path, signals, table_of):
    both = cwru("098", -signals) | {"ans": signals[:, 2]} | cwru("099", signals)
    recording = read_recording(saved(tmp_path, "5.mat", both, "99"), 48_000)
    assert list(recording.channels) == ["DE", "FE"] and recording.rpm == 99
    np.testing.assert_array_equal(table_of(recording), signals[:, :2].astype(np.float32))
    only = read_recording(saved(tmp_path, "5.mat", cwru("173", signals), "174"), 48_000)
    assert "those of X173 were read" in only.problems[0].message
    with pytest.raises(InputError, match="X098 and X099"):
        read_recording(saved(tmp_path, "5.mat", both, "healthy"), 48_000)


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i2", "i8", "f2"])
def test_npy_of_any_real_type(tmp_path, signals, table_of, either_way, dtype):
    values = (100 * signals).astype(dtype)
    np.save(tmp_path / "run.npy", values)
    np.testing.assert_array_equal(
        table_of(read_recording(tmp_path / "run.npy", 100)), values.astype(np.float32)
    )


def test_a_long_npy_keeps_its_time_axis_exact(tmp_path):
    noise = np.random.default_rng(0).normal(size=50_000)
    np.save(tmp_path / "run.npy", np.c_[np.arange(50_000) / 25_600 + 1000, noise])
    (channel,) = read_recording(tmp_path / "run.npy").channels.values()
    assert channel.rate == 25_600
    np.testing.assert_array_equal(channel.samples, noise.astype(np.float32))


def test_a_structured_array_is_named_by_its_fields(tmp_path, signals, table_of, either_way):
    np.save(tmp_path / "run.npy", np.rec.fromarrays(list(signals.T), names="x,y,z"))
    recording = read_recording(tmp_path / "run.npy", 100)
    assert list(recording.channels) == ["x", "y", "z"]
    np.testing.assert_array_equal(table_of(recording), signals.astype(np.float32))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([print] * 20), "no array of real numbers"),
        (np.ones(20, complex), "no array of real numbers"),
        (np.ones((10, 2, 50)), "only arrays of 10x2x50"),
        (np.ones((30, 30)), "only arrays of 30x30"),
        (np.ones((1100, 1200), np.int8), "limit is 1,024"),
    ],
)
def test_arrays_that_are_no_recording(tmp_path, array, cause):
    np.save(tmp_path / "run.npy", array)
    with pytest.raises(InputError, match=cause):
        read_recording(tmp_path / "run.npy", 100)


def test_a_header_that_promises_too_much_is_refused_at_once(tmp_path):
    with (tmp_path / "run.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
        )
    with pytest.raises(InputError, match="samples, and the limit is"):
        read_recording(tmp_path / "run.npy", 100)
