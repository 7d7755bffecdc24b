; Bytes of the caller's memory that the reverse sweep exchanges for older ones. As the tape is
; released it exchanges them again, in the opposite order, so the caller finds the newest.

%gradalog.kept = type { i64, i64 }   ; the size, and whether they are exchanged; then the bytes

define linkonce_odr hidden ptr @gradalog.kept.make(ptr %tape, ptr %place, i64 %size) nounwind {
  %whole = call i64 @llvm.uadd.sat.i64(i64 %size, i64 16)
  %kept = call ptr @gradalog.tape.allocate(ptr %tape, i64 %whole, i64 8)
  %fields = insertvalue %gradalog.kept zeroinitializer, i64 %size, 0
  store %gradalog.kept %fields, ptr %kept
  %bytes = getelementptr %gradalog.kept, ptr %kept, i64 1
  call void @llvm.memcpy.p0.p0.i64(ptr %bytes, ptr %place, i64 %size, i1 false)
  call void @gradalog.defer(ptr %place, ptr %tape, ptr @gradalog.kept.settle, ptr %kept)
  ret ptr %kept
}

; Memory that has not changed is not written: it may be read-only, or be read by other threads.
define linkonce_odr hidden void @gradalog.kept.exchange(ptr noalias %place, ptr noalias %kept) nounwind {
start:
  %size = load i64, ptr %kept
  %bytes = getelementptr %gradalog.kept, ptr %kept, i64 1
  %order = call i32 @memcmp(ptr %place, ptr %bytes, i64 %size)
  %same = icmp eq i32 %order, 0
  br i1 %same, label %done, label %each
each:
  %index = phi i64 [ 0, %start ], [ %following, %each ]
  %here = getelementptr i8, ptr %place, i64 %index
  %there = getelementptr i8, ptr %bytes, i64 %index
  %one = load i8, ptr %here
  %other = load i8, ptr %there
  store i8 %other, ptr %here
  store i8 %one, ptr %there
  %following = add nuw i64 %index, 1
  %more = icmp ult i64 %following, %size
  br i1 %more, label %each, label %exchanged
exchanged:
  %flag.field = getelementptr %gradalog.kept, ptr %kept, i32 0, i32 1
  store i64 1, ptr %flag.field
  br label %done
done:
  ret void
}

define linkonce_odr hidden void @gradalog.kept.settle(ptr %place, ptr %kept) nounwind {
  %flag.field = getelementptr %gradalog.kept, ptr %kept, i32 0, i32 1
  %flag = load i64, ptr %flag.field
  %untouched = icmp eq i64 %flag, 0
  br i1 %untouched, label %done, label %again
again:
  call void @gradalog.kept.exchange(ptr %place, ptr %kept)
  br label %done
done:
  ret void
}

declare ptr @gradalog.tape.allocate(ptr, i64, i64)
declare void @gradalog.defer(ptr, ptr, ptr, ptr)
declare i32 @memcmp(ptr, ptr, i64)
