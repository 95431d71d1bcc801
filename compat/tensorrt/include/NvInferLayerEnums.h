// The kinds of layers, and the choices that each offers.
#pragma once

#include "NvInferRuntimeBase.h"

namespace nvinfer1 {

/// A parsed layer that has no kind of its own is `kPLUGIN`, and offers what every ILayer does.
enum class LayerType : int32_t {
  kCONVOLUTION,
#if NV_TENSORRT_MAJOR < 10
  kFULLY_CONNECTED,
#else
  kCAST,
#endif
  kACTIVATION,
  kPOOLING,
  kLRN,
  kSCALE,
  kSOFTMAX,
  kDECONVOLUTION,
  kCONCATENATION,
  kELEMENTWISE,
  kPLUGIN,
  kUNARY,
  kPADDING,
  kSHUFFLE,
  kREDUCE,
  kTOPK,
  kGATHER,
  kMATRIX_MULTIPLY,
  kRAGGED_SOFTMAX,
  kCONSTANT,
#if NV_TENSORRT_MAJOR < 10
  kRNN_V2,
#endif
  kIDENTITY,
  kPLUGIN_V2,
  kSLICE,
  kSHAPE,
  kPARAMETRIC_RELU,
  kRESIZE,
  kTRIP_LIMIT,
  kRECURRENCE,
  kITERATOR,
  kLOOP_OUTPUT,
  kSELECT,
  kFILL,
  kQUANTIZE,
  kDEQUANTIZE,
  kCONDITION,
  kCONDITIONAL_INPUT,
  kCONDITIONAL_OUTPUT,
  kSCATTER,
  kEINSUM,
  kASSERTION,
  kONE_HOT,
  kNON_ZERO,
  kGRID_SAMPLE,
  kNMS,
  kREVERSE_SEQUENCE,
  kNORMALIZATION,
#if NV_TENSORRT_MAJOR < 10
  kCAST,
#endif
  kPLUGIN_V3,
  kSQUEEZE,
  kUNSQUEEZE,
  kCUMULATIVE,
  kDYNAMIC_QUANTIZE,
  kATTENTION_INPUT,
  kATTENTION_OUTPUT,
  kROTARY_EMBEDDING,
  kKVCACHE_UPDATE,
  kMOE,
  kDIST_COLLECTIVE,
#if NV_TENSORRT_MAJOR >= 10
  kFULLY_CONNECTED,
  kRNN_V2
#endif
};
enum class ActivationType : int32_t {
  kRELU,
  kSIGMOID,
  kTANH,
  kLEAKY_RELU,
  kELU,
  kSELU,
  kSOFTSIGN,
  kSOFTPLUS,
  kCLIP,
  kHARD_SIGMOID,
  kSCALED_TANH,
  kTHRESHOLDED_RELU,
  kGELU_ERF,
  kGELU_TANH
};
enum class ElementWiseOperation : int32_t {
  kSUM,
  kPROD,
  kMAX,
  kMIN,
  kSUB,
  kDIV,
  kPOW,
  kFLOOR_DIV,
  kAND,
  kOR,
  kXOR,
  kEQUAL,
  kGREATER,
  kLESS
};
enum class UnaryOperation : int32_t {
  kEXP,
  kLOG,
  kSQRT,
  kRECIP,
  kABS,
  kNEG,
  kSIN,
  kCOS,
  kTAN,
  kSINH,
  kCOSH,
  kASIN,
  kACOS,
  kATAN,
  kASINH,
  kACOSH,
  kATANH,
  kCEIL,
  kFLOOR,
  kERF,
  kNOT,
  kSIGN,
  kROUND,
  kISINF,
  kISNAN
};
enum class PaddingMode : int32_t {
  kEXPLICIT_ROUND_DOWN,
  kEXPLICIT_ROUND_UP,
  kSAME_UPPER,
  kSAME_LOWER,
  kCAFFE_ROUND_DOWN,
  kCAFFE_ROUND_UP
};
enum class PoolingType : int32_t { kMAX, kAVERAGE, kMAX_AVERAGE_BLEND };
enum class ScaleMode : int32_t { kUNIFORM, kCHANNEL, kELEMENTWISE };
enum class ReduceOperation : int32_t { kSUM, kPROD, kMAX, kMIN, kAVG };
enum class TopKOperation : int32_t { kMAX, kMIN };
enum class MatrixOperation : int32_t { kNONE, kTRANSPOSE, kVECTOR };
enum class GatherMode : int32_t { kDEFAULT, kELEMENT, kND };
enum class InterpolationMode : int32_t { kNEAREST, kLINEAR, kCUBIC };
enum class ResizeCoordinateTransformation : int32_t { kALIGN_CORNERS, kASYMMETRIC, kHALF_PIXEL };
enum class ResizeSelector : int32_t { kFORMULA, kUPPER };
enum class ResizeRoundMode : int32_t { kHALF_UP, kHALF_DOWN, kFLOOR, kCEIL };
enum class SampleMode : int32_t {
  kSTRICT_BOUNDS,
  kWRAP,
  kCLAMP,
  kFILL,
  kREFLECT,
  kDEFAULT = kSTRICT_BOUNDS
};
enum class FillOperation : int32_t { kLINSPACE, kRANDOM_UNIFORM, kRANDOM_NORMAL };
enum class ScatterMode : int32_t { kELEMENT, kND };
enum class BoundingBoxFormat : int32_t { kCORNER_PAIRS, kCENTER_SIZES };
enum class CumulativeOperation : int32_t { kSUM };
enum class AttentionNormalizationOp : int32_t { kNONE, kSOFTMAX };
enum class LoopOutput : int32_t { kLAST_VALUE, kCONCATENATE, kREVERSE };
enum class TripLimit : int32_t { kCOUNT, kWHILE };
enum class RNNOperation : int32_t { kRELU, kTANH, kLSTM, kGRU };
enum class RNNDirection : int32_t { kUNIDIRECTION, kBIDIRECTION };
enum class RNNInputMode : int32_t { kLINEAR, kSKIP };
enum class RNNGateType : int32_t { kINPUT, kOUTPUT, kFORGET, kUPDATE, kRESET, kCELL, kHIDDEN };
using ResizeMode = InterpolationMode;
using SliceMode = SampleMode;

INGOT_ENUM_MAX(LayerType, kDIST_COLLECTIVE)
INGOT_ENUM_MAX(ActivationType, kGELU_TANH)
INGOT_ENUM_MAX(ElementWiseOperation, kLESS)
INGOT_ENUM_MAX(UnaryOperation, kISNAN)

}  // namespace nvinfer1
