#include "formats/coreml/network_schema.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "support/error.h"
#include "support/text.h"

namespace graphmill::coreml {
namespace {

/// A field is `name=number`, and then `:float`, `:double`, `:bytes`, `:Message` or `:AN|ENUM` unless it is an integer
/// or a bool. The names and the numbers of fields are the format's.
struct Row {
  std::string_view name;
  std::string_view fields;
};

constexpr Row messages[] = {
    {"Model",
     "specificationVersion=1 description=2:bytes isUpdatable=10 pipelineClassifier=200:Predictor "
     "pipelineRegressor=201:Predictor pipeline=202:Pipeline glmRegressor=300:bytes "
     "supportVectorRegressor=301:bytes treeEnsembleRegressor=302:bytes neuralNetworkRegressor=303:Network "
     "bayesianProbitRegressor=304:bytes glmClassifier=400:bytes supportVectorClassifier=401:bytes "
     "treeEnsembleClassifier=402:bytes neuralNetworkClassifier=403:Network kNearestNeighborsClassifier=404:bytes "
     "neuralNetwork=500:Network itemSimilarityRecommender=501:bytes mlProgram=502:bytes customModel=555:bytes "
     "linkedModel=556:bytes classConfidenceThresholding=560:bytes oneHotEncoder=600:bytes imputer=601:bytes "
     "featureVectorizer=602:bytes dictVectorizer=603:bytes scaler=604:bytes categoricalMapping=606:bytes "
     "normalizer=607:bytes arrayFeatureExtractor=609:bytes nonMaximumSuppression=610:bytes identity=900:Empty "
     "textClassifier=2000:bytes wordTagger=2001:bytes visionFeaturePrint=2002:bytes "
     "soundAnalysisPreprocessing=2003:bytes gazetteer=2004:bytes wordEmbedding=2005:bytes "
     "audioFeaturePrint=2006:bytes serializedModel=3000:bytes"},
    {"Predictor", "pipeline=1:Pipeline"},
    {"Pipeline", "models=1:Model names=2:bytes"},
    {"Network",
     "layers=1:Layer preprocessing=2:Preprocessing "
     "arrayInputShapeMapping=5:RANK5_ARRAY_MAPPING|EXACT_ARRAY_MAPPING "
     "imageInputShapeMapping=6:RANK5_IMAGE_MAPPING|RANK4_IMAGE_MAPPING updateParams=10:bytes "
     "stringClassLabels=100:StringVector int64ClassLabels=101:Int64Vector labelProbabilityLayerName=200:bytes"},
    {"Layer", "name=1:bytes input=2:bytes output=3:bytes inputTensor=4:Tensor outputTensor=5:Tensor isUpdatable=10"},
    {"Preprocessing", "featureName=1:bytes scaler=10:ImageScaler meanImage=11:MeanImage"},
    {"ImageScaler", "channelScale=10:float blueBias=20:float greenBias=21:float redBias=22:float grayBias=30:float"},
    {"MeanImage", "meanImage=1:float"},
    {"StringVector", "vector=1:bytes"},
    {"Int64Vector", "vector=1"},
    {"Tensor", "rank=1 dimValue=2"},
    {"ValidPadding", "paddingAmounts=1:BorderAmounts"},
    {"BorderAmounts", "borderAmounts=10:EdgeSizes"},
    {"EdgeSizes", "startEdgeSize=1 endEdgeSize=2"},
    {"SamePadding", "asymmetryMode=1:BOTTOM_RIGHT_HEAVY|TOP_LEFT_HEAVY"},
    {"Weights",
     "floatValue=1:float float16Value=2:bytes rawValue=30:bytes int8RawValue=31:bytes quantization=40:Quantization "
     "isUpdatable=50"},
    {"Quantization",
     "numberOfBits=1 linearQuantization=101:LinearQuantization lookupTableQuantization=102:LookUpTableQuantization"},
    {"LinearQuantization", "scale=1:float bias=2:float"},
    {"LookUpTableQuantization", "floatValue=1:float"},
    {"ValidCompletePadding", "paddingAmounts=10"},
    {"AlphaBeta", "alpha=1:float beta=2:float"},
    {"Alpha", "alpha=1:float"},
    {"PReLU", "alpha=1:Weights"},
    {"ParametricSoftplus", "alpha=1:Weights beta=2:Weights"},
    {"PaddingConstant", "value=1:float"},
    {"SamplingMode", "samplingMethod=1:STRICT_ALIGN_ENDPOINTS_MODE|ALIGN_ENDPOINTS_MODE|UPSAMPLE_MODE|ROI_ALIGN_MODE"},
    {"BoxCoordinatesMode",
     "boxMode=1:CORNERS_HEIGHT_FIRST|CORNERS_WIDTH_FIRST|CENTER_SIZE_HEIGHT_FIRST|CENTER_SIZE_WIDTH_FIRST"},
    {"Activation",
     "linear=5:AlphaBeta ReLU=10:Empty leakyReLU=15:Alpha thresholdedReLU=20:Alpha PReLU=25:PReLU tanh=30:Empty "
     "scaledTanh=31:AlphaBeta sigmoid=40:Empty sigmoidHard=41:AlphaBeta ELU=50:Alpha softsign=60:Empty "
     "softplus=70:Empty parametricSoftplus=71:ParametricSoftplus"},
    {"LstmOptions",
     "sequenceOutput=10 hasBiasVectors=20 forgetBias=30 hasPeepholeVectors=40 coupledInputAndForgetGate=50 "
     "cellClipThreshold=60:float"},
    {"LstmWeights",
     "inputGateWeightMatrix=1:Weights forgetGateWeightMatrix=2:Weights blockInputWeightMatrix=3:Weights "
     "outputGateWeightMatrix=4:Weights inputGateRecursionMatrix=20:Weights forgetGateRecursionMatrix=21:Weights "
     "blockInputRecursionMatrix=22:Weights outputGateRecursionMatrix=23:Weights inputGateBiasVector=40:Weights "
     "forgetGateBiasVector=41:Weights blockInputBiasVector=42:Weights outputGateBiasVector=43:Weights "
     "inputGatePeepholeVector=60:Weights forgetGatePeepholeVector=61:Weights outputGatePeepholeVector=62:Weights"},
    {"CustomParameter", "key=1:bytes value=2:CustomValue"},
    {"CustomValue", "doubleValue=10:double stringValue=20:bytes intValue=30 longValue=40 boolValue=50"},
    {"Empty", ""},
};

/// The other fields of "Layer". Kinds with the same parameters share a row.
constexpr Row layers[] = {
    {"convolution=100",
     "outputChannels=1 kernelChannels=2 nGroups=10 kernelSize=20 stride=30 dilationFactor=40 valid=50:ValidPadding "
     "same=51:SamePadding isDeconvolution=60 hasBias=70 weights=90:Weights bias=91:Weights outputShape=100"},
    {"pooling=120",
     "type=1:MAX|AVERAGE|L2 kernelSize=10 stride=20 valid=30:ValidPadding same=31:SamePadding "
     "includeLastPixel=32:ValidCompletePadding avgPoolExcludePadding=50 globalPooling=60"},
    {"activation=130",
     "linear=5:AlphaBeta ReLU=10:Empty leakyReLU=15:Alpha thresholdedReLU=20:Alpha PReLU=25:PReLU tanh=30:Empty "
     "scaledTanh=31:AlphaBeta sigmoid=40:Empty sigmoidHard=41:AlphaBeta ELU=50:Alpha softsign=60:Empty "
     "softplus=70:Empty parametricSoftplus=71:ParametricSoftplus"},
    {"innerProduct=140",
     "inputChannels=1 outputChannels=2 hasBias=10 weights=20:Weights bias=21:Weights int8DynamicQuantize=22"},
    {"embedding=150", "inputDim=1 outputChannels=2 hasBias=10 weights=20:Weights bias=21:Weights"},
    {"batchnorm=160",
     "channels=1 computeMeanVar=5 instanceNormalization=6 epsilon=10:float gamma=15:Weights beta=16:Weights "
     "mean=17:Weights variance=18:Weights"},
    {"mvn=165", "acrossChannels=1 normalizeVariance=2 epsilon=3:float"},
    {"l2normalize=170", "epsilon=1:float"},
    {"softmax=175 average=240 max=260 min=261 copy=600 loopBreak=620 loopContinue=625 ceil=665 floor=670 sign=680 "
     "round=685 exp2=700 sin=710 cos=715 tan=720 asin=730 acos=735 atan=740 sinh=750 cosh=755 tanh=760 asinh=770 "
     "acosh=775 atanh=780 erf=790 logicalOr=840 logicalXor=845 logicalNot=850 logicalAnd=855 modBroadcastable=865 "
     "minBroadcastable=870 maxBroadcastable=875 addBroadcastable=880 powBroadcastable=885 divideBroadcastable=890 "
     "floorDivBroadcastable=895 multiplyBroadcastable=900 subtractBroadcastable=905 gatherND=940 getShape=1065 "
     "broadcastToLike=1100 broadcastToDynamic=1110 reshapeLike=1135 reshapeDynamic=1145 whereNonZero=1313 "
     "whereBroadcastable=1330",
     ""},
    {"lrn=180", "alpha=1:float beta=2:float localSize=3 k=4:float"},
    {"crop=190", "cropAmounts=1:BorderAmounts offset=5"},
    {"padding=200",
     "constant=1:PaddingConstant reflection=2:Empty replication=3:Empty paddingAmounts=10:BorderAmounts"},
    {"upsample=210",
     "scalingFactor=1 fractionalScalingFactor=7:float mode=5:NN|BILINEAR "
     "linearUpsampleMode=6:DEFAULT|ALIGN_CORNERS_TRUE|ALIGN_CORNERS_FALSE"},
    {"resizeBilinear=211", "targetSize=1 mode=2:SamplingMode"},
    {"cropResize=212",
     "targetSize=1 normalizedCoordinates=2 mode=3:SamplingMode boxIndicesMode=4:BoxCoordinatesMode "
     "spatialScale=5:float"},
    {"unary=220",
     "type=1:SQRT|RSQRT|INVERSE|POWER|EXP|LOG|ABS|THRESHOLD alpha=2:float epsilon=3:float shift=4:float "
     "scale=5:float"},
    {"add=230 multiply=231 equal=815 notEqual=820", "alpha=1:float"},
    {"scale=245", "shapeScale=1 scale=2:Weights hasBias=3 shapeBias=4 bias=5:Weights"},
    {"bias=250", "shape=1 bias=2:Weights"},
    {"dot=270", "cosineSimilarity=1"},
    {"reduce=280", "mode=1:SUM|AVG|PROD|LOGSUM|SUMSQUARE|L1|L2|MAX|MIN|ARGMAX epsilon=2:float axis=3:CHW|HW|C|H|W"},
    {"loadConstant=290 loadConstantND=1070", "shape=1 data=2:Weights"},
    {"reshape=300", "targetShape=1 mode=2:CHANNEL_FIRST|CHANNEL_LAST"},
    {"flatten=301", "mode=1:CHANNEL_FIRST|CHANNEL_LAST"},
    {"permute=310 stack=925 gather=930 softmaxND=950 gatherAlongAxis=952 flattenTo2D=1130", "axis=1"},
    {"concat=320", "sequenceConcat=100"},
    {"split=330", "nOutputs=1"},
    {"sequenceRepeat=340", "nRepetitions=1"},
    {"reorganizeData=345", "mode=1:SPACE_TO_DEPTH|DEPTH_TO_SPACE|PIXEL_SHUFFLE blockSize=2"},
    {"slice=350", "startIndex=1 endIndex=2 stride=3 axis=4:CHANNEL_AXIS|HEIGHT_AXIS|WIDTH_AXIS"},
    {"simpleRecurrent=400",
     "inputVectorSize=1 outputVectorSize=2 activation=10:Activation sequenceOutput=15 hasBiasVector=20 "
     "weightMatrix=30:Weights recursionMatrix=31:Weights biasVector=32:Weights reverseInput=100"},
    {"gru=410",
     "inputVectorSize=1 outputVectorSize=2 activations=10:Activation sequenceOutput=15 hasBiasVectors=20 "
     "updateGateWeightMatrix=30:Weights resetGateWeightMatrix=31:Weights outputGateWeightMatrix=32:Weights "
     "updateGateRecursionMatrix=50:Weights resetGateRecursionMatrix=51:Weights "
     "outputGateRecursionMatrix=52:Weights updateGateBiasVector=70:Weights resetGateBiasVector=71:Weights "
     "outputGateBiasVector=72:Weights reverseInput=100"},
    {"uniDirectionalLSTM=420",
     "inputVectorSize=1 outputVectorSize=2 activations=10:Activation params=15:LstmOptions "
     "weightParams=20:LstmWeights reverseInput=100"},
    {"biDirectionalLSTM=430",
     "inputVectorSize=1 outputVectorSize=2 activationsForwardLSTM=10:Activation "
     "activationsBackwardLSTM=11:Activation params=15:LstmOptions weightParams=20:LstmWeights"},
    {"custom=500", "className=10:bytes weights=20:Weights parameters=30:CustomParameter description=40:bytes"},
    {"branch=605", "ifBranch=1:Network elseBranch=2:Network"},
    {"loop=615", "maxLoopIterations=1 conditionVar=2:bytes conditionNetwork=3:Network bodyNetwork=4:Network"},
    {"rangeStatic=635", "endValue=1:float startValue=2:float stepSizeValue=3:float"},
    {"rangeDynamic=640", "startValue=2:float stepSizeValue=3:float"},
    {"clip=660", "minVal=1:float maxVal=2:float"},
    {"gelu=795", "mode=1:EXACT|TANH_APPROXIMATION|SIGMOID_APPROXIMATION"},
    {"lessThan=825 lessEqual=827 greaterThan=830 greaterEqual=832", "alpha=2:float"},
    {"tile=920", "reps=1"},
    {"scatter=935 scatterAlongAxis=954",
     "axis=1 mode=2:SCATTER_UPDATE|SCATTER_ADD|SCATTER_SUB|SCATTER_MUL|SCATTER_DIV|SCATTER_MAX|SCATTER_MIN"},
    {"scatterND=945", "mode=1:SCATTER_UPDATE|SCATTER_ADD|SCATTER_SUB|SCATTER_MUL|SCATTER_DIV|SCATTER_MAX|SCATTER_MIN"},
    {"reverse=960", "reverseDim=1"},
    {"reverseSeq=965", "batchAxis=1 sequenceAxis=2"},
    {"splitND=975", "axis=1 numSplits=2 splitSizes=3"},
    {"concatND=980", "axis=1 interleave=2"},
    {"transpose=985 expandDims=1125", "axes=1"},
    {"sliceStatic=995", "beginIds=1 beginMasks=2 endIds=3 endMasks=4 strides=5 squeezeMasks=6"},
    {"sliceDynamic=1000", "beginMasks=2 endIds=3 endMasks=4 strides=5 squeezeMasks=6"},
    {"slidingWindows=1005", "axis=1 windowSize=2 step=3"},
    {"topK=1015", "axis=1 K=2 useBottomK=3"},
    {"argMin=1020 argMax=1025", "axis=1 removeDim=2"},
    {"embeddingND=1040", "vocabSize=1 embeddingSize=2 hasBias=3 weights=20:Weights bias=21:Weights"},
    {"batchedMatmul=1045",
     "transposeA=1 transposeB=2 weightMatrixFirstDimension=5 weightMatrixSecondDimension=6 hasBias=7 "
     "weights=8:Weights bias=9:Weights int8DynamicQuantize=10"},
    {"fillLike=1080 fillDynamic=1090", "value=1:float"},
    {"fillStatic=1085", "value=1:float targetShape=2"},
    {"broadcastToStatic=1105 reshapeStatic=1140 rankPreservingReshape=1150", "targetShape=1"},
    {"squeeze=1120", "axes=1 squeezeAll=2"},
    {"constantPad=1155", "value=1:float padAmounts=2 padToGivenOutputSizeMode=3"},
    {"randomNormalLike=1170 randomNormalDynamic=1180", "seed=1 mean=2:float stdDev=3:float"},
    {"randomNormalStatic=1175", "seed=1 mean=2:float stdDev=3:float outputShape=4"},
    {"randomUniformLike=1190 randomUniformDynamic=1200", "seed=1 minVal=2:float maxVal=3:float"},
    {"randomUniformStatic=1195", "seed=1 minVal=2:float maxVal=3:float outputShape=4"},
    {"randomBernoulliLike=1210 randomBernoulliDynamic=1220", "seed=1 prob=2:float"},
    {"randomBernoulliStatic=1215", "seed=1 prob=2:float outputShape=3"},
    {"categoricalDistribution=1230", "seed=1 numSamples=2 isLogits=3 eps=4:float temperature=5:float"},
    {"reduceL1=1250 reduceL2=1255 reduceMax=1260 reduceMin=1265 reduceSum=1270 reduceProd=1275 reduceMean=1280 "
     "reduceLogSum=1285 reduceSumSquare=1290 reduceLogSumExp=1295",
     "axes=1 keepDims=2 reduceAll=3"},
    {"matrixBandPart=1315", "numLower=1 numUpper=2"},
    {"lowerTriangular=1320 upperTriangular=1325", "k=1"},
    {"layerNormalization=1350", "normalizedShape=1 eps=2:float gamma=3:Weights beta=4:Weights"},
    {"NonMaximumSuppression=1400", "iouThreshold=1:float scoreThreshold=2:float maxBoxes=3 perClassSuppression=4"},
    {"oneHot=1450", "oneHotVectorSize=1 axis=2 onValue=3:float offValue=4:float"},
    {"cumSum=1455", "axis=1 excludeFinalSum=2 reverse=3"},
    {"clampedReLU=1460", "alpha=1:float beta=2:float"},
    {"argSort=1461", "axis=1 descending=2"},
    {"pooling3d=1465",
     "type=1:MAX|AVERAGE kernelDepth=2 kernelHeight=3 kernelWidth=4 strideDepth=5 strideHeight=6 strideWidth=7 "
     "paddingType=15:CUSTOM|VALID|SAME customPaddingFront=8 customPaddingBack=9 customPaddingTop=10 "
     "customPaddingBottom=11 customPaddingLeft=12 customPaddingRight=13 countExcludePadding=14"},
    {"globalPooling3d=1466", "type=1:MAX|AVERAGE"},
    {"sliceBySize=1470", "size=2 axis=3"},
    {"convolution3d=1471",
     "outputChannels=1 inputChannels=2 nGroups=10 kernelDepth=20 kernelHeight=21 kernelWidth=22 strideDepth=31 "
     "strideHeight=32 strideWidth=33 dilationDepth=40 dilationHeight=41 dilationWidth=42 hasBias=50 "
     "weights=60:Weights bias=61:Weights paddingType=70:CUSTOM|VALID|SAME customPaddingFront=80 "
     "customPaddingBack=81 customPaddingTop=82 customPaddingBottom=83 customPaddingLeft=84 customPaddingRight=85 "
     "isDeconvolution=86 outputShape=87"},
};

class Schema {
 public:
  Schema() {
    for (const Row& row : messages) define(row);
    for (const Row& row : layers) {
      define(row);
      for (const std::string_view kind : split_text(row.name, ' '))
        types_["Layer"].fields.push_back(field(kind, row.name));
    }
  }

  const MessageType& operator[](std::string_view name) const { return types_.at(name); }

 private:
  void define(const Row& row) {
    MessageType& type = types_[row.name];
    type.name = row.name;
    for (const std::string_view word : split_text(row.fields, ' ')) {
      if (word.empty()) continue;
      const std::vector<std::string_view> parts = split_text(word, ':');
      type.fields.push_back(field(parts[0], parts.size() > 1 ? parts[1] : ""));
    }
  }

  FieldType field(std::string_view name_and_number, std::string_view type) {
    using enum FieldType::Kind;
    const std::vector<std::string_view> parts = split_text(name_and_number, '=');
    FieldType field{parts[0], static_cast<std::uint64_t>(parse_integer(parts[1]).value())};
    if (type == "float" || type == "double" || type == "bytes") {
      field.kind = type == "float" ? Float : type == "double" ? Double : Bytes;
    } else if (type.find('|') != std::string_view::npos) {
      field.choices = split_text(type, '|');
    } else if (!type.empty()) {
      field.kind = Message;
      field.message = &types_[type];
    }
    return field;
  }

  std::map<std::string_view, MessageType> types_;
};

}  // namespace

const FieldType& MessageType::operator[](std::string_view field) const {
  if (const FieldType* found = find(field)) return *found;
  throw std::logic_error(fmt::format("{} has no field {}", name, field));
}

const FieldType* MessageType::find(std::string_view field) const {
  const auto found = std::ranges::find(fields, field, &FieldType::name);
  return found == fields.end() ? nullptr : &*found;
}

const FieldType* MessageType::find(std::uint64_t number) const {
  const auto found = std::ranges::find(fields, number, &FieldType::number);
  return found == fields.end() ? nullptr : &*found;
}

const MessageType& message_type(std::string_view name) {
  static const Schema schema;
  return schema[name];
}

}  // namespace graphmill::coreml
