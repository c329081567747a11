#pragma once

#include "frontends/pytorch/values/heap.h"

// Branches and loops over a Heap. They are unrolled as far as they can be decided. Beyond that they become ops, through
// which passes whatever they change: variables, containers and the elements of tensors.
namespace graphmill::from_pytorch {

/// The model raises an exception. A branch that does so is taken never to run.
class Raised : public Error {
 public:
  using Error::Error;
};

void branch(Heap& heap, const IValue& condition, const std::function<void(bool outcome)>& run);
void repeat(Heap& heap, const IValue& count, const std::function<void(const IValue& iteration)>& body);
void repeat_while(Heap& heap, const std::function<IValue()>& condition, const std::function<void()>& body);

}  // namespace graphmill::from_pytorch
