#pragma once

#include "tensor/tensor.h"

// The ways in which users of a model judge it. Each compares one sample's results with the source's.
namespace graphmill::measures {

/// Adds up over samples.
struct Mean {
  double sum = 0;
  double count = 0;
};

double cosine(const Tensor& actual, const Tensor& expected);

// These take a score for each class along `axis`: logits, or probabilities.

/// How often the source's best class is among the best `k`.
Mean top_k(const Tensor& actual, const Tensor& expected, int64_t axis, int64_t k);
/// The Kullback-Leibler divergence from the source's distribution, in nats.
Mean divergence(const Tensor& actual, const Tensor& expected, int64_t axis);
/// How much more surprised than the source the model is by each next token, in nats. The classes are the last axis.
Mean extra_surprise(const Tensor& actual, const Tensor& expected, const Tensor& tokens);

}  // namespace graphmill::measures
