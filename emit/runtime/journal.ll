; The journal of a speculative run: the bytes that it has overwritten, as a list on a tape.

%gradalog.note = type { ptr, ptr, i64 }   ; the note before, the place and its size; then its bytes

define linkonce_odr hidden void @gradalog.journal.note(ptr %tape, ptr %last, ptr %place, i64 %size) alwaysinline nounwind {
  %whole = call i64 @llvm.uadd.sat.i64(i64 %size, i64 24)
  %note = call ptr @gradalog.tape.allocate(ptr %tape, i64 %whole, i64 8)
  %before = load ptr, ptr %last
  %1 = insertvalue %gradalog.note poison, ptr %before, 0
  %2 = insertvalue %gradalog.note %1, ptr %place, 1
  %3 = insertvalue %gradalog.note %2, i64 %size, 2
  store %gradalog.note %3, ptr %note
  %bytes = getelementptr %gradalog.note, ptr %note, i64 1
  call void @llvm.memcpy.p0.p0.i64(ptr %bytes, ptr %place, i64 %size, i1 false)
  store ptr %note, ptr %last
  ret void
}

; From the last note to the first, so that a place that was written twice gets its oldest bytes.
define linkonce_odr hidden void @gradalog.journal.take_back(ptr %last) noinline cold nounwind {
start:
  br label %next
next:
  %link = phi ptr [ %last, %start ], [ %note, %restore ]
  %note = load ptr, ptr %link
  %none = icmp eq ptr %note, null
  br i1 %none, label %done, label %restore
restore:
  %fields = load %gradalog.note, ptr %note
  %place = extractvalue %gradalog.note %fields, 1
  %size = extractvalue %gradalog.note %fields, 2
  %bytes = getelementptr %gradalog.note, ptr %note, i64 1
  call void @llvm.memcpy.p0.p0.i64(ptr %place, ptr %bytes, i64 %size, i1 false)
  br label %next
done:
  ret void
}

declare ptr @gradalog.tape.allocate(ptr, i64, i64)
