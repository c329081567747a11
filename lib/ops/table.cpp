#include "ops/table.h"

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/batch_blocks.h"
#include "ops/control.h"
#include "ops/coreml.h"
#include "ops/debug.h"
#include "ops/determinant.h"
#include "ops/einsum.h"
#include "ops/indexing.h"
#include "ops/integer.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/list.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "ops/normalisation.h"
#include "ops/positional.h"
#include "ops/quantisation.h"
#include "ops/random.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "ops/rotary.h"
#include "ops/sampling.h"
#include "ops/selection.h"
#include "ops/shaping.h"
#include "ops/signal.h"
#include "ops/window.h"

namespace graphmill::ops {

OpTable builtin_table() {
  OpTable table;
  add_activation_ops(table);
  add_arithmetic_ops(table);
  add_batch_block_ops(table);
  add_control_ops(table);
  add_debug_ops(table);
  add_determinant_ops(table);
  add_einsum_ops(table);
  add_indexing_ops(table);
  add_integer_ops(table);
  add_layout_ops(table);
  add_linear_ops(table);
  add_list_ops(table);
  add_logic_ops(table);
  add_math_ops(table);
  add_normalisation_ops(table);
  add_positional_ops(table);
  add_quantisation_ops(table);
  add_random_ops(table);
  add_recurrent_ops(table);
  add_reduction_ops(table);
  add_resize_ops(table);
  add_rotary_ops(table);
  add_sampling_ops(table);
  add_selection_ops(table);
  add_shaping_ops(table);
  add_signal_ops(table);
  add_window_ops(table);
  coreml::add_ops(table);
  return table;
}

}  // namespace graphmill::ops
