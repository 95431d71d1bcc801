// Defining a network. With an implicit batch, dimensions and axes leave the batch out.
#pragma once

#include "NvInferControlFlow.h"
#include "NvInferLayers.h"

namespace nvinfer1 {

enum class NetworkDefinitionCreationFlag : int32_t {
  kEXPLICIT_BATCH,
  kEXPLICIT_PRECISION,
  /// Each tensor has the type that follows from the inputs and the layers, and is computed in it.
  kSTRONGLY_TYPED = 1,
  kPREFER_JIT_PYTHON_PLUGINS,
  kPREFER_AOT_PYTHON_PLUGINS
};
using NetworkDefinitionCreationFlags = uint32_t;

class IBuilder;

class TENSORRTAPI INetworkDefinition : public detail::Reporting {
 public:
  virtual ITensor* addInput(const char* name, DataType type, Dims dims) noexcept = 0;
  virtual void markOutput(ITensor& tensor) noexcept = 0;
  virtual void unmarkOutput(ITensor& tensor) noexcept = 0;
  virtual int32_t getNbInputs() const noexcept = 0;
  virtual ITensor* getInput(int32_t index) const noexcept = 0;
  virtual int32_t getNbOutputs() const noexcept = 0;
  virtual ITensor* getOutput(int32_t index) const noexcept = 0;
  virtual int32_t getNbLayers() const noexcept = 0;
  virtual ILayer* getLayer(int32_t index) const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  virtual const char* getName() const noexcept = 0;
  virtual bool hasImplicitBatchDimension() const noexcept = 0;
  virtual NetworkDefinitionCreationFlags getFlags() const noexcept = 0;
  bool getFlag(NetworkDefinitionCreationFlag flag) const noexcept {
    return (getFlags() & detail::bit(flag)) != 0;
  }
  bool hasExplicitPrecision() const noexcept { return false; }
  /// It becomes an output like any other, in device memory.
  bool markOutputForShapes(ITensor& tensor) noexcept {
    markOutput(tensor);
    return tensor.isNetworkOutput();
  }
  bool unmarkOutputForShapes(ITensor& tensor) noexcept {
    unmarkOutput(tensor);
    return true;
  }
  /// What no output needs is left out anyway.
  void removeTensor(ITensor&) noexcept {}

  /// Keeps the tensor for an IDebugListener.
  virtual bool markDebug(ITensor& tensor) noexcept = 0;
  virtual bool unmarkDebug(ITensor& tensor) noexcept = 0;
  virtual bool isDebugTensor(const ITensor& tensor) const noexcept = 0;
  bool markUnfusedTensorsAsDebugTensors() noexcept { return false; }
  bool unmarkUnfusedTensorsAsDebugTensors() noexcept { return true; }

  /// The name for `IRefitter::setNamedWeights`.
  virtual bool setWeightsName(Weights weights, const char* name) noexcept = 0;
  // With any of the flags for refitting, all weights can be refitted.
  bool markWeightsRefittable(const char*) noexcept { return true; }
  bool unmarkWeightsRefittable(const char*) noexcept { return true; }
  bool areWeightsMarkedRefittable(const char*) const noexcept { return true; }

  virtual ILoop* addLoop() noexcept = 0;
  virtual IIfConditional* addIfConditional() noexcept = 0;
  /// Only while that lives.
  virtual IBuilder& getBuilder() const noexcept = 0;

  IConvolutionLayer* addConvolutionNd(ITensor& input, detail::Extent maps, Dims size,
                                      Weights kernel, Weights bias) noexcept;
  IDeconvolutionLayer* addDeconvolutionNd(ITensor& input, detail::Extent maps, Dims size,
                                          Weights kernel, Weights bias) noexcept;
  IPoolingLayer* addPoolingNd(ITensor& input, PoolingType type, Dims size) noexcept;
  IPaddingLayer* addPaddingNd(ITensor& input, Dims before, Dims after) noexcept;
  IFullyConnectedLayer* addFullyConnected(ITensor& input, int32_t outputs, Weights kernel,
                                          Weights bias) noexcept;
  IActivationLayer* addActivation(ITensor& input, ActivationType type) noexcept;
  ILRNLayer* addLRN(ITensor& input, detail::Extent window, float alpha, float beta,
                    float k) noexcept;
  IScaleLayer* addScale(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                        Weights power) noexcept;
  IScaleLayer* addScaleNd(ITensor& input, ScaleMode mode, Weights shift, Weights scale,
                          Weights power, int32_t channelAxis) noexcept;
  ISoftMaxLayer* addSoftMax(ITensor& input) noexcept;
  IConcatenationLayer* addConcatenation(ITensor* const* inputs, int32_t count) noexcept;
  IElementWiseLayer* addElementWise(ITensor& first, ITensor& second,
                                    ElementWiseOperation op) noexcept;
  IUnaryLayer* addUnary(ITensor& input, UnaryOperation op) noexcept;
  IShuffleLayer* addShuffle(ITensor& input) noexcept;
  ISliceLayer* addSlice(ITensor& input, Dims start, Dims size, Dims stride) noexcept;
  IReduceLayer* addReduce(ITensor& input, ReduceOperation op, uint32_t axes,
                          bool keepDimensions) noexcept;
  ITopKLayer* addTopK(ITensor& input, TopKOperation op, int32_t k, uint32_t axes,
                      DataType indices = DataType::kINT32) noexcept;
  IGatherLayer* addGather(ITensor& data, ITensor& indices, int32_t axis) noexcept;
  IGatherLayer* addGatherV2(ITensor& data, ITensor& indices, GatherMode mode) noexcept;
  IMatrixMultiplyLayer* addMatrixMultiply(ITensor& first, MatrixOperation firstOp, ITensor& second,
                                          MatrixOperation secondOp) noexcept;
  IConstantLayer* addConstant(Dims dims, Weights weights) noexcept;
  IIdentityLayer* addIdentity(ITensor& input) noexcept;
  ICastLayer* addCast(ITensor& input, DataType type) noexcept;
  IShapeLayer* addShape(ITensor& input) noexcept;
  IParametricReLULayer* addParametricReLU(ITensor& input, ITensor& slopes) noexcept;
  IResizeLayer* addResize(ITensor& input) noexcept;
  ISelectLayer* addSelect(ITensor& condition, ITensor& then, ITensor& otherwise) noexcept;
  IOneHotLayer* addOneHot(ITensor& indices, ITensor& values, ITensor& depth, int32_t axis) noexcept;
  IGridSampleLayer* addGridSample(ITensor& input, ITensor& grid) noexcept;
  IFillLayer* addFill(Dims dims, FillOperation op) noexcept;
  IFillLayer* addFill(Dims dims, FillOperation op, DataType type) noexcept;
  IQuantizeLayer* addQuantize(ITensor& input, ITensor& scale,
                              DataType type = DataType::kINT8) noexcept;
  IDequantizeLayer* addDequantize(ITensor& input, ITensor& scale,
                                  DataType type = DataType::kFLOAT) noexcept;
  IScatterLayer* addScatter(ITensor& data, ITensor& indices, ITensor& updates,
                            ScatterMode mode) noexcept;
  IEinsumLayer* addEinsum(ITensor* const* inputs, int32_t count, const char* equation) noexcept;
  IAssertionLayer* addAssertion(ITensor& condition, const char* message) noexcept;
  INonZeroLayer* addNonZero(ITensor& input, DataType indices = DataType::kINT32) noexcept;
  INMSLayer* addNMS(ITensor& boxes, ITensor& scores, ITensor& mostPerClass,
                    DataType indices = DataType::kINT32) noexcept;
  IReverseSequenceLayer* addReverseSequence(ITensor& input, ITensor& lengths) noexcept;
  IRaggedSoftMaxLayer* addRaggedSoftMax(ITensor& input, ITensor& bounds) noexcept;
  /// With groups, the scale and the bias have a value for each group; in V2, for each channel.
  INormalizationLayer* addNormalization(ITensor& input, ITensor& scale, ITensor& bias,
                                        uint32_t axes) noexcept;
  INormalizationLayer* addNormalizationV2(ITensor& input, ITensor& scale, ITensor& bias,
                                          uint32_t axes) noexcept;
  ISqueezeLayer* addSqueeze(ITensor& input, ITensor& axes) noexcept;
  IUnsqueezeLayer* addUnsqueeze(ITensor& input, ITensor& axes) noexcept;
  ICumulativeLayer* addCumulative(ITensor& input, ITensor& axis, CumulativeOperation op,
                                  bool exclusive, bool reverse) noexcept;
  IAttention* addAttention(ITensor& query, ITensor& key, ITensor& value,
                           AttentionNormalizationOp op, bool causal) noexcept;
  IRotaryEmbeddingLayer* addRotaryEmbedding(ITensor& input, ITensor& cosines, ITensor& sines,
                                            bool interleaved, int32_t size) noexcept;
  IRNNv2Layer* addRNNv2(ITensor& input, int32_t layers, int32_t hiddenSize, int32_t maxLength,
                        RNNOperation op) noexcept;
  IPluginLayer* addPlugin(ITensor* const* inputs, int32_t count, IPlugin& plugin) noexcept;
  IPluginLayer* addPluginExt(ITensor* const* inputs, int32_t count, IPluginExt& plugin) noexcept {
    return addPlugin(inputs, count, plugin);
  }
  /// The plugin is cloned, and stays the caller's.
  IPluginV2Layer* addPluginV2(ITensor* const* inputs, int32_t count, IPluginV2& plugin) noexcept;
  IPluginV3Layer* addPluginV3(ITensor* const* inputs, int32_t count, ITensor* const* shapeInputs,
                              int32_t shapeCount, IPluginV3& plugin) noexcept;

  IConvolutionLayer* addConvolution(ITensor& input, int32_t maps, DimsHW size, Weights kernel,
                                    Weights bias) noexcept {
    return addConvolutionNd(input, maps, size, kernel, bias);
  }
  IDeconvolutionLayer* addDeconvolution(ITensor& input, int32_t maps, DimsHW size, Weights kernel,
                                        Weights bias) noexcept {
    return addDeconvolutionNd(input, maps, size, kernel, bias);
  }
  IPoolingLayer* addPooling(ITensor& input, PoolingType type, DimsHW size) noexcept {
    return addPoolingNd(input, type, size);
  }
  IPaddingLayer* addPadding(ITensor& input, DimsHW before, DimsHW after) noexcept {
    return addPaddingNd(input, before, after);
  }
  IMatrixMultiplyLayer* addMatrixMultiply(ITensor& first, bool transposeFirst, ITensor& second,
                                          bool transposeSecond) noexcept {
    return addMatrixMultiply(first, static_cast<MatrixOperation>(transposeFirst), second,
                             static_cast<MatrixOperation>(transposeSecond));
  }
};

}  // namespace nvinfer1
