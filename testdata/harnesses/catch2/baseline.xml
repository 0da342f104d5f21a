<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="bench" rng-seed="3829872454" xml-format-version="3" catch2-version="3.16.0" filters="[main]">
  <TestCase name="sums" tags="[main]" filename="bench.cpp" line="14">
    <BenchmarkResults name="small" samples="10" resamples="1000" iterations="831" clockResolution="31.769" estimatedDuration="315780">
      <!-- All values in nano seconds -->
      <mean value="53.4082" lowerBound="53.3863" upperBound="53.4205" ci="0.95"/>
      <standardDeviation value="0.0276921" lowerBound="0.0128845" upperBound="0.0475855" ci="0.95"/>
      <outliers variance="0.09" lowMild="0" lowSevere="1" highMild="0" highSevere="0"/>
    </BenchmarkResults>
    <BenchmarkResults name="large" samples="10" resamples="1000" iterations="24" clockResolution="31.769" estimatedDuration="327840">
      <!-- All values in nano seconds -->
      <mean value="1667.67" lowerBound="1628.02" upperBound="1727.24" ci="0.95"/>
      <standardDeviation value="78.6667" lowerBound="3.25326" upperBound="97.7678" ci="0.95"/>
      <outliers variance="0.092978" lowMild="0" lowSevere="0" highMild="0" highSevere="2"/>
    </BenchmarkResults>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <TestCase name="text" tags="[main]" filename="bench.cpp" line="19">
    <Section name="copy" filename="bench.cpp" line="20">
      <BenchmarkResults name="a long name with &lt;angles> &amp; &quot;quotes&quot; that wraps over several lines of the console table" samples="10" resamples="1000" iterations="1" clockResolution="31.769" estimatedDuration="1.17563e+07">
        <!-- All values in nano seconds -->
        <mean value="742977" lowerBound="685015" upperBound="875983" ci="0.95"/>
        <standardDeviation value="131363" lowerBound="61801.6" upperBound="201973" ci="0.95"/>
        <outliers variance="0.582006" lowMild="0" lowSevere="0" highMild="1" highSevere="1"/>
      </BenchmarkResults>
      <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
    </Section>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <OverallResults successes="0" failures="0" expectedFailures="0" skips="0"/>
  <OverallResultsCases successes="2" failures="0" expectedFailures="0" skips="0"/>
</Catch2TestRun>
