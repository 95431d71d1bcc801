// A thread for each packet of the output. `Source::read` gives the anchor's values.
//
// Given: kThreads, kVector, kColumns, kRowsFastest, Source, Epilogue. `step.count` is the number of
// rows.
#pragma once

KERNEL(kThreads) run(PARAMETER StepArguments step, PARAMETER MapArguments extra) {
  constexpr Count kPackets = (kColumns + kVector - 1) / kVector;
  const Count item = static_cast<Count>(blockIdx.x) * kThreads + threadIdx.x;
  // For a transposition, neighbouring threads may do better on neighbouring rows.
  const Count row = kRowsFastest ? item / (32 * kPackets) * 32 + item % 32 : item / kPackets;
  const Index column = (kRowsFastest ? item / 32 : item) % kPackets * kVector;
  const int count = columns_left<kVector, kColumns>(column);
  if (row >= static_cast<Count>(step.count)) return;
  await_earlier_kernels();

  typename Source::Value values[kVector];
  Source::read(step, extra, row, column, count, values);
  Epilogue::finish(step, row, column, count, values);
}
