; Bodies that stand in for library functions while a request is prepared, so that the rules see
; what they do. The relation `substitute` says which replaces which.

; The block always moves, since the reverse sweep may still want the old one.
define linkonce_odr ptr @gradalog.realloc(ptr %old, i64 %size) alwaysinline {
start:
  %had = icmp ne ptr %old, null
  %empty = icmp eq i64 %size, 0
  %drop = and i1 %had, %empty
  br i1 %drop, label %release, label %allocate
allocate:
  %new = call ptr @malloc(i64 %size)
  %got = icmp ne ptr %new, null
  %both = and i1 %had, %got
  br i1 %both, label %move, label %done
move:
  %held = call i64 @malloc_usable_size(ptr %old)
  %kept = call i64 @llvm.umin.i64(i64 %held, i64 %size)
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 %kept, i1 false)
  br label %release
release:
  %moved = phi ptr [ null, %start ], [ %new, %move ]
  call void @free(ptr %old)
  br label %done
done:
  %block = phi ptr [ %new, %allocate ], [ %moved, %release ]
  ret ptr %block
}

define linkonce_odr i32 @gradalog.posix_memalign(ptr %out, i64 %alignment, i64 %size) alwaysinline {
start:
  %bits = call i64 @llvm.ctpop.i64(i64 %alignment)
  %power = icmp eq i64 %bits, 1
  %wide = icmp uge i64 %alignment, 8
  %valid = and i1 %power, %wide
  br i1 %valid, label %allocate, label %done
allocate:
  %block = call ptr @aligned_alloc(i64 %alignment, i64 %size)
  %got = icmp ne ptr %block, null
  br i1 %got, label %give, label %done
give:
  store ptr %block, ptr %out
  br label %done
done:
  %status = phi i32 [ 22, %start ], [ 12, %allocate ], [ 0, %give ] ; EINVAL, ENOMEM
  ret i32 %status
}

; A stable merge sort, from the bottom up.
define linkonce_odr void @gradalog.qsort(ptr %base, i64 %count, i64 %size, ptr %compare) alwaysinline {
start:
  %several = icmp ugt i64 %count, 1
  br i1 %several, label %allocate, label %done
allocate:
  %bytes = mul i64 %count, %size
  %merged = call ptr @malloc(i64 %bytes)
  br label %pass
pass:
  %width = phi i64 [ 1, %allocate ], [ %double, %passed ]
  %double = shl i64 %width, 1
  br label %pair
pair:
  %low = phi i64 [ 0, %pass ], [ %high, %paired ]
  %far.middle = add i64 %low, %width
  %middle = call i64 @llvm.umin.i64(i64 %far.middle, i64 %count)
  %far.high = add i64 %low, %double
  %high = call i64 @llvm.umin.i64(i64 %far.high, i64 %count)
  br label %pick
pick:
  %to = phi i64 [ %low, %pair ], [ %next.to, %take ]
  %left = phi i64 [ %low, %pair ], [ %next.left, %take ]
  %right = phi i64 [ %middle, %pair ], [ %next.right, %take ]
  %left.offset = mul i64 %left, %size
  %left.item = getelementptr i8, ptr %base, i64 %left.offset
  %right.offset = mul i64 %right, %size
  %right.item = getelementptr i8, ptr %base, i64 %right.offset
  %has.left = icmp ult i64 %left, %middle
  %has.right = icmp ult i64 %right, %high
  %has.both = and i1 %has.left, %has.right
  br i1 %has.both, label %ask, label %take
ask:
  %order = call i32 %compare(ptr %left.item, ptr %right.item)
  %in.order = icmp sle i32 %order, 0
  br label %take
take:
  %from.left = phi i1 [ %has.left, %pick ], [ %in.order, %ask ]
  %item = select i1 %from.left, ptr %left.item, ptr %right.item
  %to.offset = mul i64 %to, %size
  %place = getelementptr i8, ptr %merged, i64 %to.offset
  call void @llvm.memcpy.p0.p0.i64(ptr %place, ptr %item, i64 %size, i1 false)
  %left.step = zext i1 %from.left to i64
  %right.step = xor i64 %left.step, 1
  %next.left = add i64 %left, %left.step
  %next.right = add i64 %right, %right.step
  %next.to = add i64 %to, 1
  %more.items = icmp ult i64 %next.to, %high
  br i1 %more.items, label %pick, label %paired
paired:
  %more.pairs = icmp ult i64 %high, %count
  br i1 %more.pairs, label %pair, label %passed
passed:
  call void @llvm.memcpy.p0.p0.i64(ptr %base, ptr %merged, i64 %bytes, i1 false)
  %more.passes = icmp ult i64 %double, %count
  br i1 %more.passes, label %pass, label %release
release:
  call void @free(ptr %merged)
  br label %done
done:
  ret void
}

define linkonce_odr void @gradalog.sincos(double %x, ptr %sine, ptr %cosine) alwaysinline {
  %s = call double @llvm.sin.f64(double %x)
  %c = call double @llvm.cos.f64(double %x)
  store double %s, ptr %sine
  store double %c, ptr %cosine
  ret void
}

define linkonce_odr double @gradalog.modf(double %x, ptr %whole) alwaysinline {
  %parts = call { double, double } @llvm.modf.f64(double %x)
  %w = extractvalue { double, double } %parts, 1
  store double %w, ptr %whole
  %fraction = extractvalue { double, double } %parts, 0
  ret double %fraction
}

define linkonce_odr void @gradalog.sincosf(float %x, ptr %sine, ptr %cosine) alwaysinline {
  %s = call float @llvm.sin.f32(float %x)
  %c = call float @llvm.cos.f32(float %x)
  store float %s, ptr %sine
  store float %c, ptr %cosine
  ret void
}

define linkonce_odr float @gradalog.modff(float %x, ptr %whole) alwaysinline {
  %parts = call { float, float } @llvm.modf.f32(float %x)
  %w = extractvalue { float, float } %parts, 1
  store float %w, ptr %whole
  %fraction = extractvalue { float, float } %parts, 0
  ret float %fraction
}

define linkonce_odr void @gradalog.sincosl(x86_fp80 %x, ptr %sine, ptr %cosine) alwaysinline {
  %s = call x86_fp80 @llvm.sin.f80(x86_fp80 %x)
  %c = call x86_fp80 @llvm.cos.f80(x86_fp80 %x)
  store x86_fp80 %s, ptr %sine
  store x86_fp80 %c, ptr %cosine
  ret void
}

define linkonce_odr x86_fp80 @gradalog.modfl(x86_fp80 %x, ptr %whole) alwaysinline {
  %parts = call { x86_fp80, x86_fp80 } @llvm.modf.f80(x86_fp80 %x)
  %w = extractvalue { x86_fp80, x86_fp80 } %parts, 1
  store x86_fp80 %w, ptr %whole
  %fraction = extractvalue { x86_fp80, x86_fp80 } %parts, 0
  ret x86_fp80 %fraction
}

declare ptr @malloc(i64)
declare ptr @aligned_alloc(i64, i64)
declare i64 @malloc_usable_size(ptr) nounwind willreturn memory(inaccessiblemem: read, argmem: read)
declare void @free(ptr)
