// Each kind of layer on the 2x2x2 input 1, 2, ... 8, against values worked out by hand, with both
// kinds of batch.
#include <cmath>
#include <functional>

#include "fixture.h"

namespace trt_test {
namespace {

/// Writes dimensions and axes for one sample, and puts an explicit batch before them.
struct Sample : Workshop {
  explicit Sample(bool is_explicit)
      : Workshop(is_explicit), first(is_explicit), x(input(dims({2, 2, 2}))), n(*network) {}

  Dims dims(Sizes values, int batch = 1) const {
    if (first) values.insert(values.begin(), batch);
    Dims result{static_cast<int32_t>(values.size())};
    std::ranges::copy(values, result.d);
    return result;
  }
  uint32_t bit(int axis) const { return 1U << (axis + first); }
  ITensor& constant(const Sizes& shape, const Floats& values) {
    return *n.addConstant(dims(shape), weights(values))->getOutput(0);
  }
  ITensor& as(DataType type, ITensor& tensor) { return *n.addCast(tensor, type)->getOutput(0); }

  int first;
  ITensor& x;
  INetworkDefinition& n;
};

struct Case {
  const char* name;
  Sizes shape;
  Floats expected;
  std::function<ILayer*(Sample&)> define;
};

const Case kCases[] = {
    {"GroupedPaddedConvolution",
     {2, 2, 2},
     {11, 12, 13, 14, 30, 32, 34, 36},
     [](Sample& s) {
       Floats kernel(18);
       kernel[4] = 1, kernel[13] = 2;
       auto* layer =
           s.n.addConvolutionNd(s.x, 2, DimsHW{3, 3}, s.weights(kernel), s.weights({10, 20}));
       layer->setPaddingNd(DimsHW{1, 1}), layer->setNbGroups(2);
       return layer;
     }},
    {"Deconvolution",
     {1, 2, 4},
     {1, 5, 2, 6, 3, 7, 4, 8},
     [](Sample& s) {
       auto* layer = s.n.addDeconvolution(s.x, 1, DimsHW{1, 2}, s.weights({1, 0, 0, 1}), {});
       layer->setStride(DimsHW{1, 2});
       return layer;
     }},
    {"MaxPoolingPaddedAfter",
     {2, 2, 2},
     {4, 4, 4, 4, 8, 8, 8, 8},
     [](Sample& s) {
       auto* layer = s.n.addPoolingNd(s.x, PoolingType::kMAX, DimsHW{2, 2});
       layer->setPostPadding(DimsHW{1, 1});
       return layer;
     }},
    {"AverageThatCountsPadding",
     {2, 1, 1},
     {10 / 9.f, 26 / 9.f},
     [](Sample& s) {
       auto* layer = s.n.addPooling(s.x, PoolingType::kAVERAGE, DimsHW{3, 3});
       layer->setPadding(DimsHW{1, 1}), layer->setStride(DimsHW{2, 2}),
           layer->setAverageCountExcludesPadding(false);
       return layer;
     }},
    {"FullyConnected",
     {1, 1, 1},
     {36.5},
     [](Sample& s) {
       return s.n.addFullyConnected(s.x, 1, s.weights(Floats(8, 1)), s.weights({0.5}));
     }},
    {"ScaleThenLeakyRelu",
     {2, 2, 2},
     {-0.2, -0.1, 0, 1, 10, 12, 14, 16},
     [](Sample& s) {
       auto* scale = s.n.addScale(s.x, ScaleMode::kCHANNEL, s.weights({-3, 0}), s.weights({1, 2}),
                                  s.weights({1, 1}));
       auto* layer = s.n.addActivation(*scale->getOutput(0), ActivationType::kLEAKY_RELU);
       layer->setAlpha(0.1f);
       return layer;
     }},
    {"UniformPower",
     {2, 2, 2},
     {1, 4, 9, 16, 25, 36, 49, 64},
     [](Sample& s) { return s.n.addScale(s.x, ScaleMode::kUNIFORM, {}, {}, s.weights({2})); }},
    {"SoftmaxOverChannels",
     {2, 2, 2},
     {0.017986, 0.017986, 0.017986, 0.017986, 0.982014, 0.982014, 0.982014, 0.982014},
     [](Sample& s) { return s.n.addSoftMax(s.x); }},
    {"ConcatenationWithConstant",
     {3, 2, 2},
     {1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 9},
     [](Sample& s) {
       ITensor* parts[] = {&s.x, &s.constant({1, 2, 2}, Floats(4, 9))};
       return s.n.addConcatenation(parts, 2);
     }},
    {"BroadcastFloorDivision",
     {2, 2, 2},
     {0, 1, 1, 2, -2, -2, -3, -3},
     [](Sample& s) {
       return s.n.addElementWise(s.x, s.constant({2, 1, 1}, {2, -3}),
                                 ElementWiseOperation::kFLOOR_DIV);
     }},
    {"PaddingThatCrops",
     {2, 1, 3},
     {3, 4, 0, 7, 8, 0},
     [](Sample& s) { return s.n.addPadding(s.x, DimsHW{-1, 0}, DimsHW{0, 1}); }},
    {"Shuffle",
     {4, 2},
     {1, 5, 2, 6, 3, 7, 4, 8},
     [](Sample& s) {
       auto* layer = s.n.addShuffle(s.x);
       layer->setReshapeDimensions(s.dims({0, -1}));
       layer->setSecondTranspose(s.first ? Permutation{0, 2, 1} : Permutation{1, 0});
       return layer;
     }},
    {"BackwardSlice",
     {1, 2, 2},
     {6, 5, 8, 7},
     [](Sample& s) {
       return s.n.addSlice(s.x, s.dims({1, 0, 1}, 0), s.dims({1, 2, 2}), s.dims({1, 1, -1}));
     }},
    {"Reduce",
     {2},
     {2.5, 6.5},
     [](Sample& s) {
       return s.n.addReduce(s.x, ReduceOperation::kAVG, s.bit(1) | s.bit(2), false);
     }},
    {"TopKIndices",
     {1, 2, 2},
     {1, 1, 1, 1},
     [](Sample& s) {
       return s.n.addCast(*s.n.addTopK(s.x, TopKOperation::kMAX, 1, s.bit(0))->getOutput(1),
                          DataType::kFLOAT);
     }},
    {"Gather",
     {2, 2, 1},
     {2, 4, 6, 8},
     [](Sample& s) {
       ITensor& index = *s.n.addConstant(Dims{1, {1}}, s.weights({1}))->getOutput(0);
       return s.n.addGather(s.x, s.as(DataType::kINT32, index), 2 + s.first);
     }},
    {"MatrixMultiply",
     {2, 2, 2},
     {5, 11, 11, 25, 61, 83, 83, 113},
     [](Sample& s) {
       return s.n.addMatrixMultiply(s.x, MatrixOperation::kNONE, s.x, MatrixOperation::kTRANSPOSE);
     }},
    {"MatrixTimesVector",
     {2, 2},
     {21, 43, 65, 87},
     [](Sample& s) {
       return s.n.addMatrixMultiply(s.x, MatrixOperation::kNONE, s.constant({1, 2}, {1, 10}),
                                    MatrixOperation::kVECTOR);
     }},
    {"NearestByScales",
     {2, 2, 4},
     {1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8},
     [](Sample& s) {
       const float scales[] = {1, 1, 1, 2};
       auto* layer = s.n.addResize(s.x);
       layer->setScales(scales + 1 - s.first, 3 + s.first);
       return layer;
     }},
    {"LinearToSize",
     {2, 2, 3},
     {1, 1.5, 2, 3, 3.5, 4, 5, 5.5, 6, 7, 7.5, 8},
     [](Sample& s) {
       auto* layer = s.n.addResize(s.x);
       layer->setResizeMode(ResizeMode::kLINEAR), layer->setAlignCorners(true),
           layer->setOutputDimensions(s.dims({2, 2, 3}));
       return layer;
     }},
    {"NegationThenPRelu",
     {2, 2, 2},
     {-1, -2, -3, -4, 10, 12, 14, 16},
     [](Sample& s) {
       return s.n.addParametricReLU(*s.n.addUnary(s.x, UnaryOperation::kNEG)->getOutput(0),
                                    s.constant({2, 1, 1}, {1, -2}));
     }},
    {"Select",
     {2, 2, 2},
     {1, 2, 3, 3, 3, 3, 3, 3},
     [](Sample& s) {
       ITensor& three = s.constant({1, 1, 1}, {3});
       return s.n.addSelect(
           *s.n.addElementWise(s.x, three, ElementWiseOperation::kLESS)->getOutput(0), s.x, three);
     }},
    {"LocalResponse",
     {2, 2, 2},
     {1 / 2.f, 2 / 5.f, 3 / 10.f, 4 / 17.f, 5 / 26.f, 6 / 37.f, 7 / 50.f, 8 / 65.f},
     [](Sample& s) { return s.n.addLRN(s.x, 1, 1, 1, 1); }},
};

Floats repeated(const Floats& values, int times) {
  Floats all;
  for (int i = 0; i < times; ++i) all.insert(all.end(), values.begin(), values.end());
  return all;
}

const Floats kInput = {1, 2, 3, 4, 5, 6, 7, 8};

TEST(TensorRtLayers, ComputeWhatTheyShould) {
  for (const Case& test : kCases)
    for (const bool is_explicit : {false, true}) {
      SCOPED_TRACE(std::string(test.name) + (is_explicit ? ", explicit" : ", implicit"));
      Sample s(is_explicit);
      const int batch = is_explicit ? 1 : 2;
      s.builder->setMaxBatchSize(3);
      ILayer* layer = test.define(s);
      EXPECT_EQ(sizes(layer->getOutput(0)->getDimensions()), sizes(s.dims(test.shape)))
          << s.log.text;
      const Floats expected = repeated(test.expected, batch);
      EXPECT_THAT(s.run(s.build(layer), repeated(kInput, batch), expected.size(), batch),
                  near(expected))
          << s.log.text;
    }
}

TEST(TensorRtLayers, ShapesFollowLaterChanges) {
  Workshop w;
  auto* pool = w.network->addPoolingNd(w.input(Dims4(1, 3, 9, 9)), PoolingType::kMAX, DimsHW{2, 2});
  const ITensor* y =
      w.network->addActivation(*pool->getOutput(0), ActivationType::kRELU)->getOutput(0);
  EXPECT_EQ(sizes(y->getDimensions()), (Sizes{1, 3, 8, 8}));
  pool->setStrideNd(DimsHW{2, 2});
  EXPECT_EQ(sizes(y->getDimensions()), (Sizes{1, 3, 4, 4}));
  pool->setPaddingMode(PaddingMode::kEXPLICIT_ROUND_UP);
  w.network->getInput(0)->setDimensions(Dims4(-1, 3, 9, 9));
  EXPECT_EQ(sizes(y->getDimensions()), (Sizes{-1, 3, 5, 5}));
}

TEST(TensorRtLayers, TakeShapesFromLayersAddedLater) {
  Sample s(true);
  IShuffleLayer* shuffle = s.n.addShuffle(s.x);
  shuffle->setInput(1, *s.n.addShape(s.constant({8}, kInput))->getOutput(0));
  EXPECT_EQ(sizes(shuffle->getOutput(0)->getDimensions()), (Sizes{1, 8}));
  EXPECT_EQ(s.run(s.build(shuffle), kInput, 8), kInput);
}

TEST(TensorRtLayers, AnLstmRunsBothWaysWithEachGateInItsPlace) {
  using enum RNNGateType;
  const Floats x{0.5f, -1, 2};
  const auto weight = [](RNNGateType gate, int direction) {
    return 0.3f * static_cast<float>(static_cast<int>(gate) - direction) - 0.5f;
  };
  Workshop w(false);
  IRNNv2Layer* lstm = w.network->addRNNv2(w.input(Dims2(3, 1)), 1, 1, 3, RNNOperation::kLSTM);
  lstm->setDirection(RNNDirection::kBIDIRECTION);
  Floats expected(6);
  for (const int direction : {0, 1}) {
    for (const RNNGateType gate : {kINPUT, kFORGET, kCELL, kOUTPUT}) {
      lstm->setWeightsForGate(direction, gate, true, w.weights({weight(gate, direction)}));
      lstm->setWeightsForGate(direction, gate, false, w.weights({0.25f}));
      lstm->setBiasForGate(direction, gate, false, w.weights({0.1f}));
    }
    float hidden = 0;
    float cell = 0;
    for (int step = 0; step < 3; ++step) {
      const int time = direction == 0 ? step : 2 - step;
      const auto sum = [&](RNNGateType gate) {
        return weight(gate, direction) * x[time] + 0.25f * hidden + 0.1f;
      };
      const auto open = [&](RNNGateType gate) { return 1 / (1 + std::exp(-sum(gate))); };
      cell = open(kFORGET) * cell + open(kINPUT) * std::tanh(sum(kCELL));
      hidden = open(kOUTPUT) * std::tanh(cell);
      expected[2 * time + direction] = hidden;
    }
  }
  EXPECT_EQ(sizes(lstm->getOutput(2)->getDimensions()), (Sizes{2, 1})) << w.log.text;
  EXPECT_THAT(w.run(w.build(lstm), x, 6), near(expected)) << w.log.text;
}

TEST(TensorRtLayers, LogWhatIsWrong) {
  const std::pair<const char*, std::function<ILayer*(Sample&)>> faults[] = {
      {"the kernel has 3 values, but must have 8",
       [](Sample& s) {
         return s.n.addConvolution(s.x, 1, DimsHW{2, 2}, s.weights({1, 2, 3}), {});
       }},
      {"takes 2 elements from 1 to 2, but there are 2",
       [](Sample& s) {
         return s.n.addSlice(s.x, s.dims({1, 0, 0}, 0), s.dims({2, 2, 2}), s.dims({1, 1, 1}));
       }},
      {"must have as many",
       [](Sample& s) {
         return s.n.addElementWise(s.x, s.constant({2}, {1, 2}), ElementWiseOperation::kSUM);
       }},
      {"depends on its own output", [](Sample& s) {
         ILayer* layer = s.n.addIdentity(s.x);
         layer->setInput(0, *layer->getOutput(0));
         return layer;
       }}};
  for (const auto& [message, define] : faults) {
    Sample s(true);
    ILayer* layer = define(s);
    EXPECT_EQ(layer->getOutput(0)->getDimensions().nbDims, -1);
    EXPECT_EQ(s.build(layer), nullptr);
    EXPECT_LOGGED(s, message);
  }
}

}  // namespace
}  // namespace trt_test
