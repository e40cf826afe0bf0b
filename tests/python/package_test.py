"""The Python package, on the artifacts that make_models.cpp writes into $WEFT_TEST_MODELS."""

import gc
import importlib.util
import json
import os
import tempfile
import threading
import tracemalloc
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import weft
from numpy.testing import assert_allclose, assert_array_equal
from weft._arrays import to_tensor

MODELS = Path(os.environ["WEFT_TEST_MODELS"])
WEIGHT = np.arange(1, 7, dtype=np.float32).reshape(3, 2)


def load(name, **options):
    return weft.load(MODELS / f"{name}.weft", **options)


def rows(count):
    return np.arange(3 * count, dtype=np.float32).reshape(count, 3)


def affine(x):
    return x @ WEIGHT + np.float32([10, 20])


class OnlyDLPack:
    """Hides all of an array but the protocol."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class Runs(unittest.TestCase):
    def test_custom_kernel(self):
        with self.assertRaisesRegex(weft.Error, "running_sum"):
            load("custom")
        weft.load_kernels(os.environ["WEFT_TEST_KERNELS"])
        assert_array_equal(load("custom").run(x=rows(2))["y"], rows(2).cumsum(1))

    def test_any_number_of_rows(self):
        model = load("affine")
        for count in (0, 1, 4, 11):
            y = model.run(x=rows(count))["y"]
            self.assertEqual((type(y), y.dtype), (np.ndarray, np.float32))
            assert_array_equal(y, affine(rows(count)))

    def test_entries_describe_their_ports(self):
        (entry,) = load("affine").entries
        (x,) = entry.inputs
        self.assertEqual((x.name, x.dtype, x.shape, x.axes), ("x", "f32", (4, 3), ["batch", ""]))
        self.assertEqual((x.columns[1].name, x.columns[1].categories), ("b", ["no", "yes"]))
        self.assertEqual(load("assorted").entries[1].bounds["n"][1], 6)

    def test_arrays_in_any_layout(self):
        x, model = rows(4), load("affine")
        unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(4, 3)
        for given in (np.asfortranarray(x), x.astype(">f4"), x.repeat(2, 0)[::2], unaligned):
            assert_array_equal(model.run(x=given)["y"], affine(x))
        assert_array_equal(model.run(x=x.tolist())["y"], affine(x))

    def test_every_element_type(self):
        model = load("assorted")
        for name in ("bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "f64"):
            dtype = np.dtype(name if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")
            y = model.run(name, x=np.array([0, 3], dtype))["y"]
            self.assertEqual(y.dtype, dtype)
            assert_array_equal(y, np.array([0, 3], dtype))
        assert_array_equal(model.run("i64", x=np.array([1, 2], np.longlong))["y"], [1, 2])
        assert_array_equal(model.run("i64", x=[2**62 + 1, -1])["y"], [2**62 + 1, -1])
        for name in ("bf16", "f8e4m3fn", "f8e5m2"):
            y = model.run(name, x=[1.5, -2])["y"]
            self.assertEqual((y.dtype, y.shape, y.device), (name, (2,), "cpu"))
            assert_array_equal(np.asarray(model.run(name, x=OnlyDLPack(y))["y"]), [1.5, -2])

    def test_a_size_that_depends_on_data(self):
        model, room = load("assorted"), np.zeros(6, np.float32)
        assert_array_equal(model.run("positive", x=[1, -2, 3])["y"], [1, 3])
        self.assertEqual(model.run_into({"y": room}, "positive", x=[1, -2, 3]), {"y": (2,)})
        assert_array_equal(room[:2], [1, 3])

    def test_a_tensor_does_not_make_a_read_only_array_writable(self):
        frozen = np.frombuffer(bytes(8), np.float32)
        weft.tensor(frozen).numpy()[0] = 1
        assert_array_equal(frozen, [0, 0])

    def test_a_refusal_to_export_is_an_error(self):
        class Refusing:
            def __dlpack_device__(self):
                return 1, 0

            def __dlpack__(self, **options):
                raise BufferError("detach it first")

        with self.assertRaisesRegex(weft.Error, "detach it first"):
            weft.tensor(Refusing())

    def test_mistakes_are_named(self):
        model, x = load("assorted"), np.zeros(2, np.float32)
        frozen = np.frombuffer(bytes(8), np.float32)
        for words, call in (
            ("no entry", lambda: model.run("other", x=x)),
            (r"expected the inputs \['x'\], found \['z'\]", lambda: model.run("f32", z=x)),
            ("f64", lambda: model.run("f32", x=np.zeros(2))),
            (r"\[3\]", lambda: model.run("f32", x=[1, 2, 3])),
            ("input 'x': 300 is no value of u8", lambda: model.run("u8", x=[1, 300])),
            ("-1 is no value of u64", lambda: model.run("u64", x=[-1, 0])),
            ("1.5 is no value of i32", lambda: model.run("i32", x=[1.5, 2])),
            ("is no value of f16", lambda: model.run("f16", x=[1e6, 2])),
            ("found str", lambda: model.run("f32", x="12")),
            ("found NoneType", lambda: model.run("f32", x=None)),
            ("complex64", lambda: model.run("f32", x=x.astype(np.complex64))),
            ("mask", lambda: model.run("f32", x=np.ma.array(x, mask=[0, 1]))),
            ("read-only", lambda: model.run_into({"y": frozen}, "f32", x=x)),
            ("contiguous", lambda: model.run_into({"y": x.repeat(2)[::2]}, "f32", x=x)),
            ("to write into", lambda: model.run_into({"y": [0, 0]}, "f32", x=x)),
            ("missing", lambda: load("missing\udcff")),
            ("package_test.py", lambda: weft.load(__file__)),
        ):
            with self.subTest(words), self.assertRaisesRegex(weft.Error, words):
                call()


class Memory(unittest.TestCase):
    def test_inputs_are_not_copied(self):
        # The runtime sees an overlap only if it was given the caller's own memory.
        model, x = load("assorted"), np.zeros(2, np.float32)
        frozen = x.view()
        frozen.flags.writeable = False
        for given in (x, frozen, OnlyDLPack(x)):
            with self.assertRaisesRegex(weft.Error, "overlaps input"):
                model.run_into({"y": x}, "f32", x=given)

    def test_outputs_are_not_copied_and_outlive_the_model(self):
        x = rows(100_000)
        tracemalloc.start()
        y = load("affine").run(x=x)["y"]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        gc.collect()
        self.assertLess(peak, y.nbytes // 10)
        self.assertTrue(y.flags.writeable)
        assert_array_equal(y, affine(x))

    def test_dlpack_shares_and_releases(self):
        x = rows(2)
        alive = weakref.ref(x)
        tensor = weft.tensor(OnlyDLPack(x))
        tensor.__dlpack__()
        tensor.__dlpack__(max_version=(1, 0))
        back = np.from_dlpack(tensor)
        self.assertTrue(np.shares_memory(back, x))
        del x, tensor
        self.assertIsNotNone(alive())
        del back
        self.assertIsNone(alive())

    def test_a_run_keeps_no_input(self):
        model, x = load("affine"), rows(4)
        alive = weakref.ref(x)
        model.run(x=x)
        del x
        self.assertIsNone(alive())

    def test_tensors_stay_on_a_gpu(self):
        y = load("affine-opencl").run(x=weft.tensor(rows(4)).to("opencl"))["y"]
        self.assertTrue(y.device.startswith("opencl:"))
        assert_array_equal(weft.tensor(OnlyDLPack(y)).numpy(), affine(rows(4)))

    def test_a_cuda_tensor_needs_a_stream(self):
        foreign = OnlyDLPack(rows(4))
        foreign.__dlpack_device__ = lambda: (2, 0)
        with self.assertRaisesRegex(weft.Error, "`stream`"):
            load("affine").run(x=foreign)

    def test_each_kind_of_gpu_is_told_the_default_stream_by_its_own_number(self):
        for device_type, number in ((2, 1), (10, 0)):
            told = []
            foreign = OnlyDLPack(rows(4))
            foreign.__dlpack_device__ = lambda kind=device_type: (kind, 0)
            foreign.__dlpack__ = lambda stream, told=told, **_: (
                told.append(stream) or rows(4).__dlpack__()
            )
            with self.assertRaisesRegex(weft.Error, "`stream`"):
                to_tensor(foreign, "f32", None, False)
            to_tensor(foreign, "f32", 0, False)
            self.assertEqual(told, [number])

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_pytorch(self):
        import torch

        model, y = load("assorted"), torch.zeros(2)
        model.run_into({"y": y}, "f32", x=torch.tensor([1.0, 2.0]))
        self.assertEqual(y.tolist(), [1, 2])
        narrow = model.run("bf16", x=y.bfloat16())["y"]
        self.assertTrue(torch.equal(torch.from_dlpack(narrow), y.bfloat16()))

    @unittest.skipUnless(importlib.util.find_spec("ml_dtypes"), "ml_dtypes is not installed")
    def test_ml_dtypes(self):
        import ml_dtypes

        x = np.array([1.5, -2], ml_dtypes.bfloat16)
        assert_array_equal(load("assorted").run("bf16", x=x)["y"].numpy(), [1.5, -2])


class Variables(unittest.TestCase):
    def test_training_saving_and_resetting(self):
        model = load("training")
        x = np.random.default_rng(0).standard_normal((16, 2), np.float32)
        y = x @ np.float32([[2], [-3]]) + 1
        losses = [model.run("train", x=x, y=y)["loss"] for _ in range(400)]
        self.assertLess(losses[-1], 1e-6)
        assert_allclose(model.variables["weight"], [[2, -3]], atol=1e-3)
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder) / "trained.weft")
            trained = weft.load(Path(folder) / "trained.weft")
        assert_allclose(trained.run("predict", x=[[1, 1]])["y"], [[0]], atol=1e-3)
        model.reset()
        self.assertEqual(model.run("train", x=x, y=y)["loss"], losses[0])
        model.reset()
        model.variables["optimizer.lr"] = 0
        self.assertEqual([model.run("train", x=x, y=y)["loss"] for _ in range(2)], [losses[0]] * 2)

    def test_reading_and_setting(self):
        model = load("affine")
        self.assertEqual(list(model.variables), ["bias"])
        model.variables["bias"] = [0, 0]
        assert_array_equal(model.run(x=rows(4))["y"], rows(4) @ WEIGHT)
        with self.assertRaisesRegex(ValueError, "read-only"):
            model.variables["bias"][0] = 1
        with self.assertRaisesRegex(weft.Error, r"expected f32\[2\]"):
            model.variables["bias"] = [1, 2, 3]
        with self.assertRaisesRegex(KeyError, "folded away"):
            model.variables["weight"]

    def test_failures_profiles_and_forks_leave_variables_alone(self):
        model = load("assorted")
        model.run("count", **{"entry.0": [1]})
        with self.assertRaises(weft.Error):
            model.run("count", **{"entry.0": [3]})
        profile = model.profile("count", 5, **{"entry.0": [2]})
        self.assertIn(profile.kernels[0].name, str(profile))
        self.assertTrue(json.loads(profile.chrome_trace()))
        self.assertEqual(model.fork().run("count", **{"entry.0": [0]})["total"], 11)
        self.assertEqual(model.variables["total"], 10)


class Threads(unittest.TestCase):
    def test_a_run_releases_the_gil_and_can_be_cancelled(self):
        # The run never ends unless the other thread gets to run Python code meanwhile.
        model = load("assorted")
        threading.Timer(0.2, model.cancel).start()
        with self.assertRaises(weft.Cancelled):
            model.run("spin", end=1e300)
        self.assertEqual(model.run("spin", end=3)["y"], 3)

    def test_threads_may_share_a_model(self):
        model = load("assorted")
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(lambda _: model.run("count", **{"entry.0": [0]}), range(2000))
            self.assertEqual(sorted(int(each["total"]) for each in results), list(range(1, 2001)))


if __name__ == "__main__":
    unittest.main()
