; Heap memory for interleaved shadows, aligned so that no vector straddles two cache lines.

@gradalog.no.shadow = private constant [38 x i8] c"gradalog: out of memory for a shadow\0A\00"

define linkonce_odr hidden noalias ptr @gradalog.lanes.allocate(i64 %size) nounwind {
  %padded = call i64 @llvm.uadd.sat.i64(i64 %size, i64 64)
  %whole = and i64 %padded, -64
  %block = call ptr @aligned_alloc(i64 64, i64 %whole)
  %failed = icmp eq ptr %block, null
  call void @gradalog.stop_if(i1 %failed, ptr @gradalog.no.shadow)
  ret ptr %block
}

define linkonce_odr hidden void @gradalog.lanes.free(ptr %block) nounwind {
  call void @free(ptr %block)
  ret void
}

declare void @gradalog.stop_if(i1, ptr)
declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)
