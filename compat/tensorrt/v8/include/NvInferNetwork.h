// Defining a network. With an implicit batch, dimensions and axes leave the batch out.
#pragma once

#include "NvInferLayers.h"

namespace nvinfer1 {

class TENSORRTAPI INetworkDefinition : public detail::Owned {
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

  IConvolutionLayer* addConvolutionNd(ITensor& input, int32_t maps, Dims size, Weights kernel,
                                      Weights bias) noexcept;
  IDeconvolutionLayer* addDeconvolutionNd(ITensor& input, int32_t maps, Dims size, Weights kernel,
                                          Weights bias) noexcept;
  IPoolingLayer* addPoolingNd(ITensor& input, PoolingType type, Dims size) noexcept;
  IPaddingLayer* addPaddingNd(ITensor& input, Dims before, Dims after) noexcept;
  IFullyConnectedLayer* addFullyConnected(ITensor& input, int32_t outputs, Weights kernel,
                                          Weights bias) noexcept;
  IActivationLayer* addActivation(ITensor& input, ActivationType type) noexcept;
  ILRNLayer* addLRN(ITensor& input, int32_t window, float alpha, float beta, float k) noexcept;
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
  ITopKLayer* addTopK(ITensor& input, TopKOperation op, int32_t k, uint32_t axes) noexcept;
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
  /// The plugin is cloned, and stays the caller's.
  IPluginV2Layer* addPluginV2(ITensor* const* inputs, int32_t count, IPluginV2& plugin) noexcept;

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
