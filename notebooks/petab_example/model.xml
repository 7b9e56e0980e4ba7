<?xml version="1.0" encoding="UTF-8"?>
<!-- Time is in minutes, the ligand in nM, and receptors are shares of their resting level. -->
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="receptor">
    <listOfCompartments>
      <compartment id="cell" size="1" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="free" compartment="cell" initialConcentration="1"
        hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="active" compartment="cell" initialConcentration="0"
        hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="ligand" value="1" constant="true"/>
      <parameter id="k_on" value="0.1" constant="true"/>
      <parameter id="k_off" value="0.1" constant="true"/>
      <parameter id="k_internalise" value="0.08" constant="true"/>
      <parameter id="k_turnover" value="0.005" constant="true"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="synthesis" reversible="false">
        <listOfProducts>
          <speciesReference species="free" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>k_turnover</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="turnover" reversible="false">
        <listOfReactants>
          <speciesReference species="free" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>k_turnover</ci><ci>free</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="binding" reversible="false">
        <listOfReactants>
          <speciesReference species="free" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="active" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>k_on</ci><ci>ligand</ci><ci>free</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="release" reversible="false">
        <listOfReactants>
          <speciesReference species="active" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="free" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>k_off</ci><ci>active</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="internalisation" reversible="false">
        <listOfReactants>
          <speciesReference species="active" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>k_internalise</ci><ci>active</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
