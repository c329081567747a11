#pragma once

// The Swift that `swift_for` fills in, as format strings.
namespace graphmill::swift {

inline constexpr auto file =
    R"swift(// Written by graphmill. Code of this form has passed a Swift parser, but has not been compiled or run on a device.
import CoreML
{vision}
final class {name} {{
{properties}
    /// Xcode compiles a model that you add to a target, and puts it into the app's bundle.
    init(url: URL = Bundle.main.url(forResource: {resource}, withExtension: "mlmodelc")!,
         computeUnits: MLComputeUnits = .all) throws {{
        let configuration = MLModelConfiguration()
        configuration.computeUnits = computeUnits
{loads}    }}
{methods}}}
)swift";

inline constexpr auto load_model = "        model = try MLModel(contentsOf: url, configuration: configuration)\n";

inline constexpr auto load_function = R"swift(        configuration.functionName = {1}
        {0} = try MLModel(contentsOf: url, configuration: configuration.copy() as! MLModelConfiguration)
)swift";

inline constexpr auto method = R"swift(
{comments}    func {name}({parameters}) throws -> {type} {{
        let modelInputs = try MLDictionaryFeatureProvider(dictionary: [
{features}        ])
        let modelOutputs = try self.{model}.prediction(from: modelInputs{state})
        return {results}
    }}
)swift";

inline constexpr auto reset = R"swift(
    /// Forgets all earlier calls.
    func reset() {{
{}    }}
)swift";

inline constexpr auto observe = R"swift(
    /// Vision scales the image to the size that the model takes.
    func {name}(_ image: CGImage) throws -> [{observation}] {{
        let request = VNCoreMLRequest(model: try VNCoreMLModel(for: model))
        request.imageCropAndScaleOption = .{crop}
        try VNImageRequestHandler(cgImage: image).perform([request])
        return (request.results ?? []).compactMap {{ $0 as? {observation} }}
    }}
)swift";

inline constexpr auto detect = R"swift(
    /// Each object has a `confidence`, its best label first, and a `boundingBox` as parts of the image, from the
    /// bottom left.
    func detect(_ image: CGImage, iouThreshold: Double = {iou},
                confidenceThreshold: Double = {confidence}) throws -> [VNRecognizedObjectObservation] {{
        let detector = try VNCoreMLModel(for: model)
        detector.featureProvider = try MLDictionaryFeatureProvider(dictionary: [
            "iouThreshold": iouThreshold,
            "confidenceThreshold": confidenceThreshold,
        ])
        let request = VNCoreMLRequest(model: detector)
        request.imageCropAndScaleOption = .scaleFill
        try VNImageRequestHandler(cgImage: image).perform([request])
        return (request.results ?? []).compactMap {{ $0 as? VNRecognizedObjectObservation }}
    }}
)swift";

inline constexpr auto positions = R"swift(            inputs[{}] = row((position..<end).map {{ Int32($0) }})
)swift";

inline constexpr auto mask =
    R"swift(            let mask = model.modelDescription.inputDescriptionsByName[{0}]!.multiArrayConstraint!
            let width = mask.shapeConstraint.type == .range ? end : capacity
            inputs[{0}] = row((0..<width).map {{ $0 < end ? 1 : 0 }})
)swift";

inline constexpr auto decode = R"swift(
    enum Failure: Error {{
        case cacheIsFull, noFunctionFits
    }}

    let capacity = {capacity}
    /// How many tokens the cache holds.
    private(set) var position = 0

    private func row(_ values: [Int32]) -> MLMultiArray {{
        MLMultiArray(MLShapedArray<Int32>(scalars: values, shape: [1, values.count]))
    }}

    /// Adds tokens to the cache, in the longest calls that fit, and gives the scores of the token that follows.
    /// `others` are further inputs, such as an encoder's output.
    func feed(_ tokens: [Int32], others: [String: MLMultiArray] = [:]) throws -> [Float] {{
        let calls: [(model: MLModel, lengths: ClosedRange<Int>)] = [{calls}]
        guard position + tokens.count <= capacity else {{ throw Failure.cacheIsFull }}
        var rest = tokens[...]
        var scores: [Float] = []
        while !rest.isEmpty {{
            guard let call = calls.first(where: {{ $0.lengths.lowerBound <= rest.count }}) else {{
                throw Failure.noFunctionFits
            }}
            let model = call.model
            var inputs = others.filter {{ model.modelDescription.inputDescriptionsByName[$0.key] != nil }}
            // The first call has to see them all, since it may keep them for the later ones.
            guard position > 0 || inputs.count == others.count else {{ throw Failure.noFunctionFits }}
            let length = min(call.lengths.upperBound, rest.count)
            let end = position + length
            inputs[{tokens}] = row(Array(rest.prefix(length)))
{inputs}            let outputs = try model.prediction(from: MLDictionaryFeatureProvider(dictionary: inputs), using: {state})
            let logits = MLShapedArray<Float>(converting: outputs.featureValue(for: {logits})!.multiArrayValue!)
            scores = Array(logits.scalars.suffix(logits.shape.last!))
            rest = rest.dropFirst(length)
            position = end
        }}
        return scores
    }}

    /// Continues the prompt with the most likely token each time.
    func generate(prompt: [Int32], count: Int, stop: Int32? = nil,
                  others: [String: MLMultiArray] = [:]) throws -> [Int32] {{
        var tokens: [Int32] = []
        var scores = try feed(prompt, others: others)
        while tokens.count < count, let best = scores.indices.max(by: {{ scores[$0] < scores[$1] }}) {{
            tokens.append(Int32(best))
            if tokens.last == stop || position == capacity {{ break }}
            scores = try feed([Int32(best)], others: others)
        }}
        return tokens
    }}
)swift";

}  // namespace graphmill::swift
