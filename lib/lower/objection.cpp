#include "lower/objection.h"

#include "ir/dim.h"

namespace graphmill {

Objection catch_objection(const std::function<Objection()>& check) {
  try {
    return check();
  } catch (const ObjectionError& thrown) {
    return thrown.objection();
  } catch (const NotKnown& reason) {
    return {reason.cause(), reason.way_out()};
  }
}

Objection catch_rejection(const std::function<void()>& build) {
  try {
    return catch_objection([&] {
      build();
      return Objection();
    });
  } catch (const Error& error) {
    if (error.is_failed_read() || error.status() != ExitStatus::BadModel) throw;
    return {error.cause(), error.way_out()};
  }
}

}  // namespace graphmill
