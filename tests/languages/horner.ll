; ModuleID = 'horner.bed41bb2b169ba7f-cgu.0'
source_filename = "horner.bed41bb2b169ba7f-cgu.0"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; <core::iter::adapters::rev::Rev<I> as core::iter::traits::iterator::Iterator>::fold
; Function Attrs: nofree norecurse nosync nounwind nonlazybind optsize memory(argmem: read, inaccessiblemem: readwrite) uwtable
define noundef double @"_ZN98_$LT$core..iter..adapters..rev..Rev$LT$I$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h04ad97cd3fabdec3E"(ptr noundef nonnull readnone captures(address) %self.0, ptr noundef readonly captures(address) %self.1, double noundef %init, ptr noalias noundef readonly align 8 captures(none) dereferenceable(8) %f) unnamed_addr #0 personality ptr @rust_eh_personality {
start:
  tail call void @llvm.experimental.noalias.scope.decl(metadata !3)
  %0 = icmp ne ptr %self.1, null
  tail call void @llvm.assume(i1 %0)
  %1 = icmp eq ptr %self.0, %self.1
  br i1 %1, label %_ZN4core4iter6traits12double_ended19DoubleEndedIterator5rfold17h0f6edca96ccf31afE.exit, label %bb3.lr.ph.i

bb3.lr.ph.i:                                      ; preds = %start
  %_5.i.i = load double, ptr %f, align 8, !alias.scope !3, !noalias !6, !noundef !10
  br label %bb3.i

bb3.i:                                            ; preds = %bb3.i, %bb3.lr.ph.i
  %accum.sroa.0.06.i = phi double [ %init, %bb3.lr.ph.i ], [ %_0.i.i.i, %bb3.i ]
  %self.sroa.2.05.i = phi ptr [ %self.1, %bb3.lr.ph.i ], [ %_23.i.i, %bb3.i ]
  %_23.i.i = getelementptr inbounds i8, ptr %self.sroa.2.05.i, i64 -8
  tail call void @llvm.experimental.noalias.scope.decl(metadata !11)
  %_4.i.i = fmul double %_5.i.i, %accum.sroa.0.06.i
  %_3.i.i.i = load double, ptr %_23.i.i, align 8, !alias.scope !12, !noalias !15, !noundef !10
  %_0.i.i.i = fadd double %_4.i.i, %_3.i.i.i
  %2 = icmp eq ptr %self.0, %_23.i.i
  br i1 %2, label %_ZN4core4iter6traits12double_ended19DoubleEndedIterator5rfold17h0f6edca96ccf31afE.exit, label %bb3.i

_ZN4core4iter6traits12double_ended19DoubleEndedIterator5rfold17h0f6edca96ccf31afE.exit: ; preds = %bb3.i, %start
  %accum.sroa.0.0.lcssa.i = phi double [ %init, %start ], [ %_0.i.i.i, %bb3.i ]
  ret double %accum.sroa.0.0.lcssa.i
}

; Function Attrs: nofree norecurse nosync nounwind nonlazybind optsize memory(argmem: read, inaccessiblemem: write) uwtable
define noundef double @horner(ptr noundef readonly captures(address) %coefficients, i64 noundef %count, double noundef %0) unnamed_addr #1 personality ptr @rust_eh_personality {
start:
  %1 = icmp ne ptr %coefficients, null
  tail call void @llvm.assume(i1 %1)
  %2 = icmp eq i64 %count, 0
  br i1 %2, label %"_ZN98_$LT$core..iter..adapters..rev..Rev$LT$I$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h04ad97cd3fabdec3E.exit", label %bb3.i.i.preheader

bb3.i.i.preheader:                                ; preds = %start
  %_6.i.i.idx = shl nuw nsw i64 %count, 3
  %_6.i.i = getelementptr inbounds nuw i8, ptr %coefficients, i64 %_6.i.i.idx
  br label %bb3.i.i

bb3.i.i:                                          ; preds = %bb3.i.i.preheader, %bb3.i.i
  %accum.sroa.0.06.i.i = phi double [ %_0.i.i.i.i, %bb3.i.i ], [ 0.000000e+00, %bb3.i.i.preheader ]
  %self.sroa.2.05.i.i = phi ptr [ %_23.i.i.i, %bb3.i.i ], [ %_6.i.i, %bb3.i.i.preheader ]
  %_23.i.i.i = getelementptr inbounds i8, ptr %self.sroa.2.05.i.i, i64 -8
  %_4.i.i.i = fmul double %0, %accum.sroa.0.06.i.i
  %_3.i.i.i.i = load double, ptr %_23.i.i.i, align 8, !alias.scope !16, !noalias !21, !noundef !10
  %_0.i.i.i.i = fadd double %_4.i.i.i, %_3.i.i.i.i
  %3 = icmp eq ptr %coefficients, %_23.i.i.i
  br i1 %3, label %"_ZN98_$LT$core..iter..adapters..rev..Rev$LT$I$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h04ad97cd3fabdec3E.exit", label %bb3.i.i

"_ZN98_$LT$core..iter..adapters..rev..Rev$LT$I$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h04ad97cd3fabdec3E.exit": ; preds = %bb3.i.i, %start
  %accum.sroa.0.0.lcssa.i.i = phi double [ 0.000000e+00, %start ], [ %_0.i.i.i.i, %bb3.i.i ]
  ret double %accum.sroa.0.0.lcssa.i.i
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: write)
declare void @llvm.assume(i1 noundef) #2

; Function Attrs: nonlazybind
declare i32 @rust_eh_personality(...) unnamed_addr #3

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite)
declare void @llvm.experimental.noalias.scope.decl(metadata) #4

attributes #0 = { nofree norecurse nosync nounwind nonlazybind optsize memory(argmem: read, inaccessiblemem: readwrite) uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #1 = { nofree norecurse nosync nounwind nonlazybind optsize memory(argmem: read, inaccessiblemem: write) uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #2 = { mustprogress nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: write) }
attributes #3 = { nonlazybind "target-cpu"="x86-64" }
attributes #4 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite) }

!llvm.module.flags = !{!0, !1}
!llvm.ident = !{!2}

!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{i32 2, !"RtLibUseGOT", i32 1}
!2 = !{!"rustc version 1.95.0 (59807616e 2026-04-14)"}
!3 = !{!4}
!4 = distinct !{!4, !5, !"_ZN4core4iter6traits12double_ended19DoubleEndedIterator5rfold17h0f6edca96ccf31afE: argument 0"}
!5 = distinct !{!5, !"_ZN4core4iter6traits12double_ended19DoubleEndedIterator5rfold17h0f6edca96ccf31afE"}
!6 = !{!7, !9}
!7 = distinct !{!7, !8, !"_ZN6horner6horner28_$u7b$$u7b$closure$u7d$$u7d$17h12f59024dc4dd514E: %_1"}
!8 = distinct !{!8, !"_ZN6horner6horner28_$u7b$$u7b$closure$u7d$$u7d$17h12f59024dc4dd514E"}
!9 = distinct !{!9, !8, !"_ZN6horner6horner28_$u7b$$u7b$closure$u7d$$u7d$17h12f59024dc4dd514E: %term"}
!10 = !{}
!11 = !{!9}
!12 = !{!13, !9}
!13 = distinct !{!13, !14, !"_RNvXsV_NtNtCsgEmfK2I1SDS_4core3ops5arithdINtB5_3AddRdE3add: %other"}
!14 = distinct !{!14, !"_RNvXsV_NtNtCsgEmfK2I1SDS_4core3ops5arithdINtB5_3AddRdE3add"}
!15 = !{!7, !4}
!16 = !{!17, !19}
!17 = distinct !{!17, !18, !"_RNvXsV_NtNtCsgEmfK2I1SDS_4core3ops5arithdINtB5_3AddRdE3add: %other"}
!18 = distinct !{!18, !"_RNvXsV_NtNtCsgEmfK2I1SDS_4core3ops5arithdINtB5_3AddRdE3add"}
!19 = distinct !{!19, !20, !"_ZN6horner6horner28_$u7b$$u7b$closure$u7d$$u7d$17h12f59024dc4dd514E: %term"}
!20 = distinct !{!20, !"_ZN6horner6horner28_$u7b$$u7b$closure$u7d$$u7d$17h12f59024dc4dd514E"}
!21 = !{!22, !23, !25}
!22 = distinct !{!22, !20, !"_ZN6horner6horner28_$u7b$$u7b$closure$u7d$$u7d$17h12f59024dc4dd514E: %_1"}
!23 = distinct !{!23, !24, !"_ZN4core4iter6traits12double_ended19DoubleEndedIterator5rfold17h0f6edca96ccf31afE: argument 0"}
!24 = distinct !{!24, !"_ZN4core4iter6traits12double_ended19DoubleEndedIterator5rfold17h0f6edca96ccf31afE"}
!25 = distinct !{!25, !26, !"_ZN98_$LT$core..iter..adapters..rev..Rev$LT$I$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h04ad97cd3fabdec3E: %f"}
!26 = distinct !{!26, !"_ZN98_$LT$core..iter..adapters..rev..Rev$LT$I$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h04ad97cd3fabdec3E"}
