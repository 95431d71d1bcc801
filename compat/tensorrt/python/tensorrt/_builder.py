"""Building engines. A call that fails logs why, and gives None or False."""

import ctypes
from collections.abc import Sequence
from typing import Any

from ._callbacks import (
    IGpuAllocator,
    IInt8Calibrator,
    ILogger,
    IProgressMonitor,
    IStreamWriter,
    Reporting,
)
from ._engine import ICudaEngine
from ._enums import (
    BuilderFlag,
    DeviceType,
    EngineCapability,
    HardwareCompatibilityLevel,
    MemoryPoolType,
    PreviewFeature,
    ProfilingVerbosity,
    QuantizationFlag,
    RuntimePlatform,
    TilingOptimizationLevel,
)
from ._layers import ILayer
from ._native import (
    Answer,
    Attached,
    Native,
    Setting,
    array_of,
    buffer_of,
    function,
    handle_of,
    to_text,
)
from ._network import INetworkDefinition
from ._registry import get_plugin_registry
from ._tactics import IAlgorithmSelector, ITimingCache
from ._types import Dims, IHostMemory, InvalidDims, ShapeLike


class IOptimizationProfile(Native):
    extra_memory_target = 1.0

    def set_shape(self, input: str, min: ShapeLike, opt: ShapeLike, max: ShapeLike) -> None:
        shapes = [Dims(min), Dims(opt), Dims(max)]
        if not all(self._call("setDimensions", input, select, shape) for select, shape in enumerate(shapes)):
            raise ValueError(f"{shapes} are no shapes for '{input}'")

    def get_shape(self, input: str) -> list[Dims]:
        shapes = [self._call("getDimensions", input, select) for select in range(3)]
        return [] if isinstance(shapes[0], InvalidDims) else shapes

    def set_shape_input(self, input: str, min: Sequence[int], opt: Sequence[int], max: Sequence[int]) -> None:
        for select, values in enumerate((min, opt, max)):
            self._call("setShapeValuesV2", input, select, array_of(ctypes.c_int64, values), len(values))

    def get_shape_input(self, input: str) -> list[list[int]]:
        count = self._call("getNbShapeValues", input)
        if count < 0 or not self:
            return []
        return [
            list((ctypes.c_int64 * count).from_address(self._call("getShapeValuesV2", input, select)))
            for select in range(3)
        ]

    def __bool__(self) -> bool:
        return self._call("isValid")


class IBuilderConfig(Reporting):
    flags = Setting("Flags", int)
    max_workspace_size = Setting("MaxWorkspaceSize", int)
    builder_optimization_level = Setting("BuilderOptimizationLevel", int)
    num_optimization_profiles = Answer("getNbOptimizationProfiles", int)
    default_device_type = Setting("DefaultDeviceType", DeviceType)
    DLA_core = Setting("DLACore", int)
    engine_capability = Setting("EngineCapability", EngineCapability)
    runtime_platform = Setting("RuntimePlatform", RuntimePlatform)
    min_timing_iterations = Setting("MinTimingIterations", int)
    avg_timing_iterations = Setting("AvgTimingIterations", int)
    max_aux_streams = Setting("MaxAuxStreams", int)
    max_num_tactics = Setting("MaxNbTactics", int)
    profile_stream = Setting("ProfileStream", int)
    profiling_verbosity = Setting("ProfilingVerbosity", ProfilingVerbosity)
    hardware_compatibility_level = Setting("HardwareCompatibilityLevel", HardwareCompatibilityLevel)
    quantization_flags = Setting("QuantizationFlags", int)
    tiling_optimization_level = Setting("TilingOptimizationLevel", TilingOptimizationLevel)
    l2_limit_for_tiling = Setting("L2LimitForTiling", int)
    int8_calibrator = Attached("setInt8Calibrator", IInt8Calibrator)
    progress_monitor = Attached("setProgressMonitor", IProgressMonitor)
    algorithm_selector = Attached("setAlgorithmSelector", IAlgorithmSelector)

    @property
    def plugins_to_serialize(self) -> list[str]:
        return list(self._kept.get("libraries", []))

    @plugins_to_serialize.setter
    def plugins_to_serialize(self, paths: Sequence[str]) -> None:
        self._call("setPluginsToSerialize", array_of(ctypes.c_char_p, map(to_text, paths)), len(paths))
        self._kept["libraries"] = list(paths)

    def set_flag(self, flag: BuilderFlag) -> None:
        self._call("setFlag", flag)

    def clear_flag(self, flag: BuilderFlag) -> None:
        self._call("clearFlag", flag)

    def get_flag(self, flag: BuilderFlag) -> bool:
        return self._call("getFlag", flag)

    def set_memory_pool_limit(self, pool: MemoryPoolType, pool_size: int) -> None:
        self._call("setMemoryPoolLimit", pool, pool_size)

    def get_memory_pool_limit(self, pool: MemoryPoolType) -> int:
        return self._call("getMemoryPoolLimit", pool)

    def set_quantization_flag(self, flag: QuantizationFlag) -> None:
        self._call("setQuantizationFlag", flag)

    def clear_quantization_flag(self, flag: QuantizationFlag) -> None:
        self._call("clearQuantizationFlag", flag)

    def get_quantization_flag(self, flag: QuantizationFlag) -> bool:
        return self._call("getQuantizationFlag", flag)

    def set_tactic_sources(self, tactic_sources: int) -> bool:
        return self._call("setTacticSources", tactic_sources)

    def get_tactic_sources(self) -> int:
        return self._call("getTacticSources")

    def set_preview_feature(self, feature: PreviewFeature, enable: bool) -> None:
        self._call("setPreviewFeature", feature, enable)

    def get_preview_feature(self, feature: PreviewFeature) -> bool:
        return self._call("getPreviewFeature", feature)

    def set_device_type(self, layer: ILayer, device_type: DeviceType) -> None:
        self._call("setDeviceType", layer, device_type)

    def get_device_type(self, layer: ILayer) -> DeviceType:
        return DeviceType(self._call("getDeviceType", layer))

    def is_device_type_set(self, layer: ILayer) -> bool:
        return False

    def reset_device_type(self, layer: ILayer) -> None:
        pass

    def can_run_on_DLA(self, layer: ILayer) -> bool:
        return False

    def add_optimization_profile(self, profile: IOptimizationProfile) -> int:
        return self._call("addOptimizationProfile", handle_of(profile, IOptimizationProfile))

    def set_calibration_profile(self, profile: IOptimizationProfile) -> bool:
        self._kept["calibration profile"] = profile
        return self._call("setCalibrationProfile", handle_of(profile, IOptimizationProfile))

    def get_calibration_profile(self) -> IOptimizationProfile | None:
        return self._kept.get("calibration profile")

    def create_timing_cache(self, serialized_timing_cache: Any) -> ITimingCache | None:
        data = buffer_of(serialized_timing_cache)
        return ITimingCache._at(self._call("createTimingCache", data.ctypes.data, data.size), None)

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool) -> bool:
        self._kept["timing cache"] = cache
        return self._call("setTimingCache", handle_of(cache, ITimingCache), ignore_mismatch)

    def get_timing_cache(self) -> ITimingCache | None:
        return self._kept.get("timing cache")

    def reset(self) -> None:
        self._call("reset")
        self._kept = {name: kept for name, kept in self._kept.items() if "setErrorRecorder" in name}


class Builder(Reporting):
    _NATIVE_NAME = "IBuilder"

    max_batch_size = Setting("MaxBatchSize", int)
    platform_has_fast_fp16 = Answer("platformHasFastFp16", bool)
    platform_has_fast_int8 = Answer("platformHasFastInt8", bool)
    platform_has_tf32 = Answer("platformHasTf32", bool)
    gpu_allocator = Attached("setGpuAllocator", IGpuAllocator)
    num_DLA_cores = 0
    max_DLA_batch_size = 0
    max_threads = 1
    get_plugin_registry = staticmethod(get_plugin_registry)

    def __init__(self, logger: ILogger) -> None:
        self._adopt(function("createInferBuilder")(handle_of(logger, ILogger)), logger)

    @property
    def logger(self) -> ILogger:
        return self._owner

    def create_network(self, flags: int = 0) -> INetworkDefinition | None:
        return INetworkDefinition._at(self._call("createNetworkV2", flags), self)

    def create_builder_config(self) -> IBuilderConfig | None:
        return IBuilderConfig._at(self._call("createBuilderConfig"), self)

    def create_optimization_profile(self) -> IOptimizationProfile | None:
        return IOptimizationProfile._at(self._call("createOptimizationProfile"), self)

    def is_network_supported(self, network: INetworkDefinition, config: IBuilderConfig) -> bool:
        return self._call(
            "isNetworkSupported", handle_of(network, INetworkDefinition), handle_of(config, IBuilderConfig)
        )

    def build_engine_with_config(self, network: INetworkDefinition, config: IBuilderConfig) -> ICudaEngine | None:
        address = self._call(
            "buildEngineWithConfig", handle_of(network, INetworkDefinition), handle_of(config, IBuilderConfig)
        )
        return ICudaEngine._at(address, self)

    build_engine = build_engine_with_config

    def build_serialized_network(self, network: INetworkDefinition, config: IBuilderConfig) -> IHostMemory | None:
        engine = self.build_engine_with_config(network, config)
        return None if engine is None else engine.serialize()

    def build_serialized_network_to_stream(
        self, network: INetworkDefinition, config: IBuilderConfig, writer: IStreamWriter
    ) -> bool:
        plan = self.build_serialized_network(network, config)
        return plan is not None and writer.write(plan) == len(plan)

    def reset(self) -> None:
        self._call("reset")
